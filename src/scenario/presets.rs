//! Presets: real systems' policies, which expand into ordinary keys under those of the user.

use toml::de::{DeTable, DeValue};

use super::tree::{Node, Origin};

pub(super) const CLIENT_NAMES: &[&str] = &[
    "starmap",
    "kitex",
    "kitex-backup",
    "botocore-1.40",
    "botocore-1.45",
    "grpc",
    "grpc-connect",
    "envoy",
    "client-go",
    "urllib3",
    "polly",
    "cenkalti",
    "go-retryablehttp",
    "openai",
    "anthropic",
    "botocore-legacy",
    "botocore-adaptive",
    "google-api-core",
    "opentelemetry",
    "stripe",
    "got",
    "ky",
    "axios-retry",
    "octokit",
    "prometheus-remote-write",
    "kafka-reconnect",
];
pub(super) const SERVER_NAMES: &[&str] = &[
    "github-anonymous",
    "github-token",
    "docker-hub",
    "docker-hub-personal",
    "github-actions",
    "docker-hub-hourly",
];

static PRESETS: std::sync::LazyLock<DeTable<'static>> = std::sync::LazyLock::new(|| {
    DeTable::parse(include_str!("presets.toml")).map(|table| table.into_inner()).unwrap_or_default()
});

pub(super) fn all() -> Node {
    Node::convert(DeValue::Table(PRESETS.clone()), Origin::default(), false)
}

pub(super) fn expand(document: &mut Node) {
    for (section, entries) in document.table_mut().into_iter().flatten() {
        for (_, entry) in entries.table_mut().into_iter().flatten() {
            expand_in(entry, if section == "source" { "server" } else { "client" });
            for (key, node) in entry.table_mut().into_iter().flatten() {
                match key.as_str() {
                    "call" => _ = expand_in(node, "client"),
                    "calls" => node
                        .table_mut()
                        .into_iter()
                        .flatten()
                        .for_each(|(_, call)| _ = expand_in(call, "client")),
                    _ => {}
                }
            }
        }
    }
}

/// An unknown name is left for the check of the keys to report.
fn expand_in(table: &mut Node, side: &str) -> Option<()> {
    let name = table.get("preset")?;
    let keys = PRESETS.get(side)?.get_ref().get(name.word()?)?.get_ref().clone();
    let mut preset = Node::convert(keys, Origin { implied: true, ..name.origin.clone() }, false);
    preset.origin = table.origin.clone();
    let own = std::mem::replace(table, preset);
    table.merge(own);
    Some(())
}
