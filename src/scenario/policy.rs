//! A controller's policy, read alone.

use std::path::Path;

use super::tree::Node;
use super::{BASELINE, Call, Document, Error, quoted, suggestion};
use crate::keys::Declared;
use crate::pacing::Policy;

/// The least that makes a scenario of it.
const SURROUNDINGS: &str = r#"
    duration = "1s"
    fleet.callers.size = 1
    source.server = {}
    controller.client.schedule = "once"
"#;

/// Reads the keys of a controller's table that say how it calls.
pub(crate) fn read(text: &str) -> Result<Policy, Error> {
    let table = Node::parse("policy", text)?;
    let known = || Call::keys().iter().map(|key| key.name).filter(|name| *name != "target");
    if let Some((name, node)) = table.entries().find(|(name, _)| !known().any(|it| it == *name)) {
        let cause = format!("{} is no key of a client's policy", quoted(name));
        return Err(node.error(cause).help(suggestion(name, known())));
    }
    let document = Document::parse(Path::new("policy"), SURROUNDINGS)?;
    let mut top = document.baseline.clone();
    let mut path = ["controller", "client"].into_iter();
    if let Some(controller) = path.try_fold(&mut top, |node, key| node.table_mut()?.get_mut(key)) {
        controller.merge(table);
    }
    let plan = document.finish(BASELINE, top, None)?.plan;
    Ok(plan.controllers.iter().next().map(|own| own.call.policy.clone()).unwrap_or_default())
}
