//! With the feature `web`, builds this library once more, as the WebAssembly that saved pages run.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "wasm32-unknown-unknown";
/// A folder with `bin/cargo` and `bin/rustc` that have that target, if the usual ones do not.
const TOOLCHAIN: &str = "FLEETSIM_WASM_TOOLCHAIN";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_WEB").is_none() {
        return Ok(());
    }
    println!(
        "cargo::rerun-if-changed=src\ncargo::rerun-if-changed=Cargo.toml\ncargo::rerun-if-env-changed={TOOLCHAIN}"
    );
    let (root, out) =
        (PathBuf::from(env::var("CARGO_MANIFEST_DIR")?), PathBuf::from(env::var("OUT_DIR")?));
    fs::write(out.join("Cargo.toml"), manifest(&root))?;
    // For the same versions, and so the same figures.
    _ = fs::copy(root.join("Cargo.lock"), out.join("Cargo.lock"));
    let [cargo, rustc] = ["cargo", "rustc"].map(|tool| match env::var_os(TOOLCHAIN) {
        Some(folder) => Path::new(&folder).join("bin").join(tool).into(),
        None => env::var_os(tool.to_uppercase()).unwrap_or(tool.into()),
    });
    let mut build = Command::new(cargo);
    build
        .args(["build", "--release", "--target", TARGET, "--target-dir", "target"])
        .current_dir(&out)
        .env("RUSTC", rustc);
    for inherited in
        ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_FEATURE_WEB"]
    {
        build.env_remove(inherited);
    }
    if !build.status()?.success() {
        println!(
            "cargo::error=the feature `web` could not build for {TARGET}. If that is missing, run `rustup target add {TARGET}`"
        );
        return Ok(());
    }
    fs::copy(out.join(format!("target/{TARGET}/release/engine.wasm")), out.join("engine.wasm"))?;
    Ok(())
}

/// Of a crate that holds only the exports. The library's own lints would forbid their fixed names.
fn manifest(root: &Path) -> String {
    let exports = root.join("src/explore/exports.rs");
    format!(
        "[workspace]
         [package]
         name = 'engine'
         edition = '2021'
         [lib]
         crate-type = ['cdylib']
         path = {exports:?}
         [dependencies]
         fleetsim = {{ path = {root:?}, default-features = false, features = ['page'] }}
         [profile.release]
         lto = true
         strip = true"
    )
}
