//! The page as one file, which is the same whether it is served or saved.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, write::GzEncoder};
use maud::{Markup, PreEscaped, html};
use serde_json::{Value, json};

use super::Setup;
use crate::report::document;

const MODULES: [(&str, &str); 6] = [
    ("page/charts", include_str!("page/charts.js")),
    ("page/controls", include_str!("page/controls.js")),
    ("page/dom", include_str!("page/dom.js")),
    ("page/engine", include_str!("page/engine.js")),
    ("page/main", include_str!("page/main.js")),
    ("page/state", include_str!("page/state.js")),
];

/// The library as WebAssembly, if the program was built with it.
#[cfg(feature = "web")]
pub(crate) const ENGINE: Option<&[u8]> =
    Some(include_bytes!(concat!(env!("OUT_DIR"), "/engine.wasm")));
#[cfg(not(feature = "web"))]
pub(crate) const ENGINE: Option<&[u8]> = None;

/// With an `engine` it needs no server, and may reach none.
pub(crate) fn page(setup: &Setup, engine: Option<&[u8]>) -> std::io::Result<String> {
    let address = |(name, text): (&str, &str)| {
        (
            name.to_owned(),
            format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(text)).into(),
        )
    };
    let imports = serde_json::Map::from_iter(MODULES.map(address));
    let packed = engine.map(|bytes| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        packer
            .write_all(bytes)
            .and_then(|()| packer.finish())
            .map(|bytes| BASE64_STANDARD.encode(bytes))
    });
    let carried = json!({ "setup": setup, "engine": packed.transpose()?, "worker": include_str!("page/worker.js") });
    let allowed = format!(
        "script-src 'unsafe-inline' 'wasm-unsafe-eval' data:; worker-src blob:; img-src data:; \
         connect-src {}",
        if engine.is_some() { "'none'" } else { "'self'" }
    );
    let head = html! {
        link rel="icon" href="data:,";
        style { (PreEscaped(include_str!("page/style.css"))) }
        script type="importmap" { (script_data(&json!({ "imports": imports }))) }
    };
    let body = html! {
        (PreEscaped(include_str!("page/body.html")))
        script type="application/json" id="carried" { (script_data(&carried)) }
        script type="module" { (PreEscaped("import 'page/main';")) }
    };
    Ok(document("fleetsim", &allowed, head, body))
}

/// No text within it can end its element.
fn script_data(value: &Value) -> Markup {
    PreEscaped(value.to_string().replace('<', "\\u003c"))
}
