//! Ansible's inventories, as INI or as YAML. A host counts once, in however many groups it is.

pub(super) mod ini;
pub(super) mod yaml;

use super::{Inventory, plausible};
use crate::scenario::input::Room;
use crate::scenario::input::digest::Digest;
use crate::scenario::input::names::Distinct;
use crate::scenario::input::text::shown;

/// Of one pattern, so that a slip of the finger is refused at once.
const MOST_IN_A_PATTERN: usize = 1_000_000;
/// Of all ranges of a file. Repeats take time but no memory, so its limit would not stop them.
const MOST_IN_RANGES: usize = 5_000_000;

struct Hosts<'r> {
    hosts: Distinct,
    digest: Digest,
    in_ranges: usize,
    room: &'r Room,
}

impl<'r> Hosts<'r> {
    fn new(format: &'static str, room: &'r Room) -> Self {
        Self { hosts: Distinct::default(), digest: Digest::of(format), in_ranges: 0, room }
    }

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
        self.in_ranges += if names.len() > 1 { names.len() } else { 0 };
        if self.in_ranges > MOST_IN_RANGES {
            return Err("the ranges up to here give more than 5 million hosts, repeats included, \
                        which is the limit"
                .into());
        }
        for name in names {
            // An IPv6 address has more.
            if name.matches(':').count() == 1 {
                return Err(format!("{} has a colon, but no port after it", shown(pattern)));
            }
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
