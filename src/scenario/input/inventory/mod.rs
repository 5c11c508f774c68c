//! A fleet's real hosts: one name a line, a CSV with named columns, or as Ansible or kubectl has them.

mod ansible;
mod kubectl;

use std::io::Read;

use super::Room;
use super::digest::Digest;
use super::header::{DELIMITERS, Header, folded};
use super::names::{Distinct, Names};
use super::text::{Text, is_remark, shown, unwrapped};
use crate::scenario::values::counted;

const AS_ANSIBLE: &str = "if this is an Ansible inventory, begin it with a line [all]";

/// The instances of a fleet, in the file's order and with its duplicates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Inventory {
    pub(crate) names: Names,
    pub(crate) keys: Option<Keys>,
    digest: Digest,
}

/// The tokens or addresses that instances share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Keys {
    /// Distinct, in the order first seen.
    pub(crate) names: Names,
    /// For each instance, an index into `names`.
    pub(crate) of_instance: Vec<u32>,
}

impl Inventory {
    pub(crate) fn parse(
        bytes: impl Read,
        names_column: Option<&str>,
        keys_column: Option<&str>,
        room: &Room,
    ) -> Result<Self, String> {
        let text = Text::new(bytes, room)?;
        let inventory = match (names_column, keys_column) {
            (names, keys) if kubectl::is_table(&text) => kubectl::read(text, names, keys, room)?,
            (Some(names), keys) => Self::from_table(text, names, keys, room)?,
            (None, None) if ansible::yaml::fits(&text) => ansible::yaml::read(text, room)?,
            (None, None) if ansible::ini::fits(&text) => ansible::ini::read(text, room)?,
            (None, None) => Self::from_list(text, room)?,
            (None, Some(_)) => return Err("keys_column needs names_column beside it".into()),
        };
        if inventory.names.is_empty() {
            return Err("there are no names in the file".into());
        }
        Ok(inventory)
    }

    pub(crate) fn in_words(&self) -> String {
        let keys =
            self.keys.as_ref().map(|keys| format!(" with {}", counted(keys.names.len(), "key")));
        self.digest.in_words(&(counted(self.names.len(), "host") + &keys.unwrap_or_default()))
    }

    /// `kubectl get -o name` puts the kind before each name, and Ansible may put a port after it.
    pub(crate) fn warning(&self) -> Option<String> {
        let has = |kind: &&str| self.names.iter().all(|name| name.starts_with(*kind));
        let prefixed = ["node/", "pod/"].into_iter().find(has).map(|kind| {
            format!("all names begin with \"{kind}\", which is hashed too and so changes every phase: delete it unless the hosts call themselves so")
        });
        let has_port =
            |name: &&str| name.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        prefixed.or_else(|| {
            let name = shown(self.names.iter().find(has_port)?);
            Some(format!(
                "{name} ends in a port, which is hashed too and so changes its phase: {AS_ANSIBLE}"
            ))
        })
    }

    pub(crate) fn bytes(&self) -> u64 {
        let keys = |keys: &Keys| keys.names.bytes() + size_of_val(keys.of_instance.as_slice());
        (self.names.bytes() + self.keys.as_ref().map_or(0, keys)) as u64
    }

    fn from_table(
        text: Text,
        names_column: &str,
        keys_column: Option<&str>,
        room: &Room,
    ) -> Result<Self, String> {
        let wanted: Vec<_> = [names_column].into_iter().chain(keys_column).collect();
        let header = Header::find(&text, &wanted, &[])?;
        let (mut names, mut keys) = (Names::default(), Distinct::default());
        let mut of_instance = Vec::new();
        let digest = header.cells(text, |_, [name, key, _]| {
            let name = name.unwrap_or_default();
            of_instance.extend(key.map(|key| keys.number(key)).transpose()?);
            names.push(plausible(name)?)?;
            room.keep(names.bytes() + keys.bytes() + size_of_val(of_instance.as_slice()))
        })?;
        Ok(Self {
            names,
            keys: keys_column.map(|_| Keys { names: keys.names, of_instance }),
            digest,
        })
    }

    fn from_list(text: Text, room: &Room) -> Result<Self, String> {
        let (mut names, mut digest) = (Names::default(), Digest::of("a list"));
        text.each_line(|_, line| match unwrapped(line) {
            "" => Ok(()),
            line if is_remark(line) => {
                digest.skip("comments", 1);
                Ok(())
            }
            name => {
                names.push(listed(name, names.is_empty())?)?;
                room.keep(names.bytes())
            }
        })?;
        Ok(Self { names, keys: None, digest })
    }
}

/// Refuses a line of a plain list that is more likely a part of a table.
fn listed(name: &str, first: bool) -> Result<&str, String> {
    let fix = "name the column of hosts (names_column, or --column)";
    let problem = if first && name == "{" {
        "begins JSON: for Ansible's inventory, use `ansible-inventory --list --yaml`".to_owned()
    } else if name.contains('[') && name.contains(':') {
        format!("is not one host's name: {AS_ANSIBLE}")
    } else if name.contains(DELIMITERS) {
        format!("has several columns: {fix}")
    } else if first && is_heading(name) {
        format!("looks like a header: delete it, or {fix}")
    } else if name.contains(char::is_whitespace) {
        format!("has a space in it: keep one name a line, or add a header and {fix}")
    } else if name.ends_with(':') && !name.ends_with("::") {
        "ends in a colon, as a key of YAML does: keep one name a line".to_owned()
    } else {
        return plausible(name);
    };
    Err(format!("{} {problem}", shown(name)))
}

/// Whether it is made only of the words that head a column of hosts, as "ComputerName" is.
fn is_heading(name: &str) -> bool {
    const WORDS: &str = "address agent client computer device dns fqdn host id instance \
                         inventory ip list machine name node pod private public server vm";
    let name = folded(name);
    let mut rest = name.strip_suffix('s').filter(|_| !name.ends_with("ss")).unwrap_or(&name);
    while let Some(after) = WORDS.split(' ').find_map(|word| rest.strip_prefix(word)) {
        rest = after;
    }
    rest.is_empty() && !name.is_empty()
}

/// Refuses what spreadsheets and scripts leave among the names: underlines, `#N/A`, totals, and
/// groups or ranges such as `web[01:20]`.
fn plausible(name: &str) -> Result<&str, String> {
    let total = ["total", "totals", "grand total"].iter().any(|t| name.eq_ignore_ascii_case(t));
    let several = name.contains(DELIMITERS) || name.contains(['[', '{', '*']);
    if total || several || name.starts_with(['#', '=']) || !name.contains(char::is_alphanumeric) {
        return Err(format!("{} is not one host's name: mend or delete the row", shown(name)));
    }
    Ok(name)
}
