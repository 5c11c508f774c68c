//! An inventory as YAML: groups and hosts are the keys of nested mappings.

use std::cell::Cell;
use std::io::Read;

use rustc_hash::FxHashMap;
use yaml_rust2::parser::{Event, Parser};

use super::{Hosts, Inventory};
use crate::scenario::input::Room;
use crate::scenario::input::text::{Text, at_line, shown, trim, unreadable};

/// The parser reads a value in brackets whole, into over a hundred bytes for each of its characters.
const LONGEST_VALUE: usize = 1_000_000;

pub(in crate::scenario::input::inventory) fn fits(text: &Text) -> bool {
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
pub(in crate::scenario::input::inventory) fn read(
    text: Text,
    room: &Room,
) -> Result<Inventory, String> {
    let mut hosts = Hosts::new("an Ansible YAML inventory", room);
    let mut bytes = Vec::new();
    text.whole().read_to_end(&mut bytes).map_err(unreadable)?;
    let yaml = String::from_utf8_lossy(&bytes);
    let ahead = Cell::new(0);
    let mut parser =
        Parser::new(yaml.chars().take_while(|_| ahead.replace(ahead.get() + 1) < LONGEST_VALUE));
    // The open mappings and lists, each with the line of every group or part of one that it has had.
    let mut open: Vec<(Level, FxHashMap<String, usize>)> = Vec::new();
    // What the next value is. None where a key comes next.
    let mut value = Some(Level::Groups);
    let (mut anchored, mut line) = (Vec::new(), 1);
    loop {
        let next = parser.next_token();
        if ahead.take() > LONGEST_VALUE {
            return Err(at_line(
                line as u64,
                "the value after this is longer than the limit of 1 MB",
            ));
        }
        let (event, mark) = next.map_err(|why| {
            at_line(why.marker().line() as u64, format!("this is not YAML: {}", why.info()))
        })?;
        line = mark.line();
        let wrong = |why: String| at_line(line as u64, why);
        let inside = open.last().map(|(level, _)| *level);
        let own = if inside == Some(Level::Variables) { inside } else { value.take() };
        match (event, own) {
            (Event::StreamEnd, _) => return Ok(hosts.finish()),
            (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {
                value = Some(Level::Groups)
            }
            (Event::MappingEnd | Event::SequenceEnd, _) => _ = open.pop(),
            (Event::MappingStart(anchor, _), Some(level)) => {
                anchored.extend((anchor > 0).then_some((anchor, level)));
                open.push((level, FxHashMap::default()));
            }
            (Event::SequenceStart(..), Some(Level::Variables)) => {
                open.push((Level::Variables, FxHashMap::default()))
            }
            (_, Some(Level::Variables)) => {}
            // Its hosts have been counted.
            (Event::Alias(anchor), Some(level))
                if anchored
                    .binary_search_by_key(&anchor, |it| it.0)
                    .is_ok_and(|at| anchored[at].1 == level) => {}
            (Event::Scalar(text, ..), Some(_)) if ["", "~", "null"].contains(&text.as_str()) => {}
            (Event::Scalar(host, ..), Some(Level::Hosts)) => hosts.add(&host).map_err(wrong)?,
            (Event::Scalar(key, ..), None) => {
                if let Some((Level::Groups | Level::PartsOfGroup, seen)) = open.last_mut()
                    && key != "<<"
                    && let Some(first) = seen.insert(key.clone(), line)
                {
                    return Err(wrong(format!(
                        "{} is also on line {first}, and Ansible would keep only the last: join the two",
                        shown(&key)
                    )));
                }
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
