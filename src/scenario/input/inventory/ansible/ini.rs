//! An inventory as INI: groups in brackets, and a host with its variables on each line.

use super::{Hosts, Inventory};
use crate::scenario::input::Room;
use crate::scenario::input::text::{Text, shown, trim, unwrapped};

/// The group that a line such as `[web]` or `[web:vars]` opens.
fn section(line: &str) -> Option<&str> {
    let (name, rest) = line.strip_prefix('[')?.split_once(']')?;
    let is_group =
        name.split_once(':').is_none_or(|(_, kind)| kind.starts_with(char::is_alphabetic));
    (is_group && (rest.is_empty() || rest.trim_start().starts_with(['#', ';']))).then_some(name)
}

pub(in crate::scenario::input::inventory) fn fits(text: &Text) -> bool {
    text.first_lines().any(|(_, line)| section(trim(&line)).is_some() || line.contains(" ansible_"))
}

pub(in crate::scenario::input::inventory) fn read(
    text: Text,
    room: &Room,
) -> Result<Inventory, String> {
    let mut hosts = Hosts::new("an Ansible INI inventory", room);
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
