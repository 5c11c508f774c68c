//! `fleetsim explore`

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Args;

use super::options::{Changes, Resources};
use super::{CliError, ExitStatus, console};
use crate::experiment::limits::size;
use crate::experiment::{Runner, grid};
use crate::explore::page::{ENGINE, page};
use crate::explore::server::{Server, listen};
use crate::explore::{Explorer, Setup};
use crate::results::ShownReplication;
use crate::scenario::sweep::Scale;
use crate::scenario::{Error, MOST_BYTES, Setting, export, input};

/// Of the files that a saved page carries.
const MOST_CARRIED: u64 = 100_000_000;
const MOST_VALUES: usize = 10_000;

/// Open a page whose sliders answer "what if?", or save it as one file to send
#[derive(Args)]
#[command(after_help = "\
The first line printed is the page's address. Ctrl-C stops the server.

Examples:
  fleetsim explore fleet.toml
  fleetsim explore fleet.toml --vary startup_spread=0s..30m --vary size=1000..50000 --save page.html")]
pub(super) struct ExploreArgs {
    /// The scenario
    file: PathBuf,
    /// A slider, over a range LO..HI or a list A,B,C [default: one for each setting in the file]
    #[arg(long, value_name = "PATH=VALUES", value_parser = |text: &str| Setting::parse("--vary", text))]
    vary: Vec<Setting>,
    /// Write the page with the simulator inside, and serve nothing
    #[arg(long, value_name = "PAGE", conflicts_with_all = ["port", "no_open"])]
    save: Option<PathBuf>,
    /// Serve on this port of 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Open no browser
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    resources: Resources,
}

impl ExploreArgs {
    pub(super) fn execute(self) -> Result<ExitStatus, CliError> {
        let (pool, limits) = (self.resources.pool()?, self.resources.limits());
        let setup = pool.install(|| self.setup(&Runner::silent(limits)))?;
        if let Some(path) = &self.save {
            return self.save(setup, path).map(|()| ExitStatus::Passed);
        }
        let port = self.port.unwrap_or(0);
        let listener = listen(port).map_err(|why| {
            format!("cannot listen on port {port}: {why}; choose another with --port")
        })?;
        let address = format!("http://{}/", listener.local_addr()?);
        let (page, explorer) = (page(&setup, None)?, Explorer::new(setup, limits)?);
        console::print(&format!("{address}\n"))?;
        console::note("serving the page; Ctrl-C stops it");
        if !self.no_open && open::that_detached(&address).is_err() {
            console::note("found no browser: open that address yourself");
        }
        let Err(why) = Server::serve(listener, explorer, page, (pool, limits));
        Err(CliError::other(format!("cannot serve the page: {why}")))
    }

    /// Whatever can be refused is refused here.
    fn setup(&self, runner: &Runner<'_>) -> Result<Setup, Error> {
        let document = self.changes.load(&self.file, runner)?;
        let variants = document.variants(|_| true)?;
        runner.admit(&variants[..1], Some(ShownReplication::Number(1)))?;
        let axes = grid::axes(&document, &self.vary, Scale::round_values)?;
        for axis in &axes {
            if document.setting(&axis.path).is_none() || axis.labels.len() > MOST_VALUES {
                document.with("", &[Setting::new("--vary", &axis.path, &axis.labels[0])])?;
                return Err(Error::new(format!(
                    "--vary {}: a slider can have at most 10,000 values",
                    axis.path
                )));
            }
        }
        Ok(Setup {
            file: self.file.display().to_string(),
            text: input::read_text(&self.file, MOST_BYTES)?,
            settings: self.changes.settings().map(|it| (it.path, it.value)).collect(),
            checks: self.changes.checks().to_vec(),
            varied: axes.into_iter().map(|axis| (axis.path, axis.labels)).collect(),
            inputs: export::copies(&variants)
                .into_keys()
                .map(|path| (path.display().to_string(), None))
                .collect(),
        })
    }

    /// The page tells nothing of where the files lay on this machine.
    fn save(&self, mut setup: Setup, path: &Path) -> Result<(), CliError> {
        let engine = ENGINE.ok_or_else(|| {
            Error::new("--save needs a fleetsim that was built with the feature `web`")
                .help("run `rustup target add wasm32-unknown-unknown`, and then `cargo install --locked --features web --path .` in its source".to_owned())
        })?;
        let is_source = |file: &Path| same_file::is_same_file(file, path).unwrap_or(false);
        if is_source(&self.file) || setup.inputs.iter().any(|(file, _)| is_source(Path::new(file)))
        {
            return Err(format!("--save {}: the scenario needs that file", path.display()).into());
        }
        let bytes: u64 = setup
            .inputs
            .iter()
            .filter_map(|(file, _)| Some(std::fs::metadata(file).ok()?.len()))
            .sum();
        if bytes > MOST_CARRIED {
            return Err(format!(
                "--save: the scenario's files take {}; a page can carry {}. Gzip them",
                size(bytes),
                size(MOST_CARRIED)
            )
            .into());
        }
        let folder = self.file.parent().unwrap_or(Path::new(""));
        for (file, content) in &mut setup.inputs {
            *content = Some(
                BASE64_STANDARD
                    .encode(std::fs::read(&*file).map_err(|why| format!("{file}: {why}"))?),
            );
            console::note(&console::plain(&format!("the page carries all of {file}")));
            *file = Path::new(file)
                .strip_prefix(folder)
                .unwrap_or(Path::new(file))
                .display()
                .to_string();
        }
        setup.file = self.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let page = page(&setup, Some(engine))?;
        let unwritten = |why: std::io::Error| {
            CliError::other(format!("cannot write {}: {why}", path.display()))
        };
        std::fs::write(path, &page).map_err(unwritten)?;
        console::print(&console::plain(&format!(
            "{} runs in any browser, with no network ({})",
            path.display(),
            size(page.len() as u64)
        )))?;
        console::print("\n")
    }
}
