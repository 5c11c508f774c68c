//! Ansible's inventories, as INI or as YAML. A host counts once, in however many groups it is.

use std::io::Read;

use yaml_rust2::parser::{Event, Parser};

use super::{Inventory, plausible};
use crate::scenario::input::Room;
use crate::scenario::input::digest::Digest;
use crate::scenario::input::names::Distinct;
use crate::scenario::input::text::{Text, at_line, shown, trim, unreadable, unwrapped};

/// Of one pattern, so that a slip of the finger is refused at once.
const MOST_IN_A_PATTERN: usize = 1_000_000;

struct Hosts<'r> {
    hosts: Distinct,
    digest: Digest,
    room: &'r Room,
}

impl Hosts<'_> {
    /// A name, with any ranges such as `[01:20]`, and any `:port`.
    fn add(&mut self, pattern: &str) -> Result<(), String> {
        let is_port = |(host, port): &(&str, &str)| {
            let last = host.rsplit(']').next().unwrap_or_default();
            port.parse::<u16>().is_ok() && !last.contains(':')
        };
        let host = pattern.rsplit_once(':').filter(is_port).map_or(pattern, |(host, _)| host);
        let address = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let names = match address.filter(|it| it.parse::<std::net::Ipv6Addr>().is_ok()) {
            Some(address) => vec![address.to_owned()],
            None => expand(host).ok_or_else(|| {
                format!(
                    "{} is not a range such as [01:20] or [a:f], of at most a million hosts",
                    shown(pattern)
                )
            })?,
        };
        for name in names {
            let known = self.hosts.names.len();
            let is_repeat = (self.hosts.number(plausible(&name)?)? as usize) < known;
            self.digest.skip("hosts that an earlier group has", is_repeat.into());
            self.room.keep(self.hosts.bytes())?;
        }
        Ok(())
    }

    fn finish(self) -> Inventory {
        Inventory { names: self.hosts.names, keys: None, digest: self.digest }
    }
}

fn expand(pattern: &str) -> Option<Vec<String>> {
    let mut pieces = pattern.split('[');
    let mut names = vec![pieces.next()?.to_owned()];
    for piece in pieces {
        let (inside, after) = piece.split_once(']')?;
        let values = range(inside).filter(|values| {
            values.len() * names.len() <= MOST_IN_A_PATTERN && pattern.len() < 256
        })?;
        names = names
            .iter()
            .flat_map(|name| values.iter().map(move |value| format!("{name}{value}{after}")))
            .collect();
    }
    Some(names)
}

/// `first:last` or `first:last:stride`, with both ends. A leading zero sets the width.
fn range(text: &str) -> Option<Vec<String>> {
    let mut parts = text.splitn(3, ':');
    let (first, last) = (parts.next()?, parts.next()?);
    let stride = parts.next().map_or(Some(1), |it| it.parse().ok()).filter(|it| *it > 0)?;
    let letter = |text: &str| text.parse().ok().filter(char::is_ascii_alphabetic);
    let values: Vec<String> = match letter(first).zip(letter(last)) {
        Some((first, last)) => {
            let letters = || ('a'..='z').chain('A'..='Z');
            let [from, to] = [first, last].map(|own| letters().position(|it| it == own));
            letters().take(to? + 1).skip(from?).step_by(stride).map(String::from).collect()
        }
        None => {
            let width = if first.starts_with('0') { first.len().min(20) } else { 0 };
            let first: u64 = if first.is_empty() { 0 } else { first.parse().ok()? };
            let numbers = (first..=last.parse().ok()?).step_by(stride).take(MOST_IN_A_PATTERN + 1);
            numbers.map(|number| format!("{number:0width$}")).collect()
        }
    };
    Some(values).filter(|values| !values.is_empty())
}

/// The group that a line such as `[web]` or `[web:vars]` opens.
fn section(line: &str) -> Option<&str> {
    let (name, rest) = line.strip_prefix('[')?.split_once(']')?;
    let is_group =
        name.split_once(':').is_none_or(|(_, kind)| kind.starts_with(char::is_alphabetic));
    (is_group && (rest.is_empty() || rest.trim_start().starts_with(['#', ';']))).then_some(name)
}

pub(super) fn is_ini(text: &Text) -> bool {
    text.first_lines().any(|(_, line)| section(trim(&line)).is_some() || line.contains(" ansible_"))
}

pub(super) fn read_ini(text: Text, room: &Room) -> Result<Inventory, String> {
    let mut hosts =
        Hosts { hosts: Distinct::default(), digest: Digest::of("an Ansible INI inventory"), room };
    let mut lists_hosts = true;
    text.each_line(|_, line| {
        let line = trim(line);
        if line.is_empty() || line.starts_with(['#', ';']) {
            return Ok(());
        }
        if let Some(group) = section(line) {
            lists_hosts = match group.split_once(':') {
                None | Some((_, "hosts")) => true,
                Some((_, "vars" | "children")) => false,
                _ => {
                    return Err(format!(
                        "{} is neither a group nor its :vars or :children",
                        shown(line)
                    ));
                }
            };
            return Ok(());
        }
        if !lists_hosts {
            hosts.digest.skip("variables and child groups", 1);
            return Ok(());
        }
        let mut words = line.split_whitespace();
        let (host, next) = (unwrapped(words.next().unwrap_or_default()), words.next());
        if host.contains('=')
            || next.is_some_and(|word| {
                word.find('=').is_none_or(|at| at == 0) && !word.starts_with('#')
            })
        {
            return Err(format!(
                "{} is not a host and its variables: mend or delete the line",
                shown(line)
            ));
        }
        hosts.add(host)
    })?;
    Ok(hosts.finish())
}

pub(super) fn is_yaml(text: &Text) -> bool {
    text.first_lines().next().is_some_and(|(_, line)| {
        let line = trim(line.split(" #").next().unwrap_or_default());
        line == "---" || line.strip_suffix(':').is_some_and(|key| !key.contains([':', ' ']))
    })
}

/// What the keys of a mapping are.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Groups,
    PartsOfGroup,
    Hosts,
    Variables,
}

/// Goes by the parser's events, so that aliases are never multiplied out.
pub(super) fn read_yaml(text: Text, room: &Room) -> Result<Inventory, String> {
    let mut hosts =
        Hosts { hosts: Distinct::default(), digest: Digest::of("an Ansible YAML inventory"), room };
    let mut bytes = Vec::new();
    text.whole().read_to_end(&mut bytes).map_err(unreadable)?;
    let yaml = String::from_utf8_lossy(&bytes);
    let mut parser = Parser::new_from_str(&yaml);
    // The open mappings and lists, and what the next value is. None where a key comes next.
    let (mut open, mut value) = (Vec::new(), Some(Level::Groups));
    let mut anchored = Vec::new();
    loop {
        let (event, mark) = parser.next_token().map_err(|why| {
            at_line(why.marker().line() as u64, format!("this is not YAML: {}", why.info()))
        })?;
        let wrong = |why: String| at_line(mark.line() as u64, why);
        let inside = open.last().copied();
        let own = if inside == Some(Level::Variables) { inside } else { value.take() };
        match (event, own) {
            (Event::StreamEnd, _) => return Ok(hosts.finish()),
            (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {
                value = Some(Level::Groups)
            }
            (Event::MappingEnd | Event::SequenceEnd, _) => _ = open.pop(),
            (Event::MappingStart(anchor, _), Some(level)) => {
                anchored.extend((anchor > 0).then_some((anchor, level)));
                open.push(level);
            }
            (Event::SequenceStart(..), Some(Level::Variables)) => open.push(Level::Variables),
            (_, Some(Level::Variables)) => {}
            // Its hosts have been counted.
            (Event::Alias(anchor), Some(level))
                if anchored
                    .binary_search_by_key(&anchor, |it| it.0)
                    .is_ok_and(|at| anchored[at].1 == level) => {}
            (Event::Scalar(text, ..), Some(_)) if ["", "~", "null"].contains(&text.as_str()) => {}
            (Event::Scalar(host, ..), Some(Level::Hosts)) => hosts.add(&host).map_err(wrong)?,
            (Event::Scalar(key, ..), None) => {
                value = match (inside, key.as_str()) {
                    (_, "<<") => inside,
                    (Some(Level::Hosts), host) => {
                        hosts.add(host).map(|()| Some(Level::Variables)).map_err(wrong)?
                    }
                    (Some(Level::Groups), _) => Some(Level::PartsOfGroup),
                    (_, "hosts") => Some(Level::Hosts),
                    (_, "children") => Some(Level::Groups),
                    (_, "vars") => Some(Level::Variables),
                    _ => {
                        return Err(wrong(format!(
                            "{} is not `hosts`, `children` or `vars`, of which a group of Ansible's consists",
                            shown(&key)
                        )));
                    }
                }
            }
            _ => return Err(wrong(
                "this is not an Ansible inventory, whose groups and hosts are the keys of mappings"
                    .into(),
            )),
        }
    }
}
