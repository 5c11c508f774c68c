//! Follows a page from top to bottom, in an empty folder beside a copy of `scenarios/`.
//!
//! - A block after a line that ends in `` `NAME`: `` is saved as that file.
//! - Each `fleetsim` command of an `sh` block is run. It must exit with 0, or as `# exits 1` says.
//! - So is each after a `$` in a `console` block. The lines below it must be among those that it
//!   prints, in that order; `…` stands for others.

use super::*;
use crate::support::Desk;

fn follow(path: &str) {
    let (desk, page, mut commands) = (Desk::new(), page(path).replace("\\\n", ""), 0);
    fs::create_dir(desk.path("scenarios")).unwrap();
    for file in fs::read_dir(repository("scenarios")).unwrap().map(Result::unwrap) {
        if file.path().is_file() {
            fs::copy(file.path(), desk.path("scenarios").join(file.file_name())).unwrap();
        }
    }
    for (before, block) in page.split("```").step_by(2).zip(between("```", &page)) {
        let (language, content) = block.split_once('\n').unwrap();
        match language {
            "sh" => {
                let each = content.lines().flat_map(|line| line.split("&&"));
                commands += each.filter_map(|command| execute(&desk, command)).count();
            }
            "console" => {
                for session in format!("\n{content}").split("\n$ ").skip(1) {
                    commands += usize::from(converse(&desk, session));
                }
            }
            _ => {
                let named =
                    before.trim_end().strip_suffix("`:").and_then(|rest| rest.rsplit('`').next());
                named.into_iter().for_each(|name| desk.write(name, content));
            }
        }
    }
    assert!(commands > 0, "{path} has no command");
}

/// What it prints, unless it is another program's command.
fn execute(desk: &Desk, command: &str) -> Option<String> {
    let programs = ["fleetsim ", "cargo run --release -- "];
    let arguments = programs.iter().find_map(|program| command.trim().strip_prefix(program))?;
    let (arguments, comment) = arguments.split_once(" # ").unwrap_or((arguments, ""));
    let redirected = arguments.rsplit_once(" > ").filter(|(_, file)| !file.contains(['\'', '"']));
    let ran = desk.attempt(redirected.map_or(arguments, |(arguments, _)| arguments));
    let status = i32::from(comment.contains("exits 1"));
    assert_eq!(ran.status, status, "{command}\n{}{}", ran.stdout, ran.stderr);
    redirected.into_iter().for_each(|(_, file)| desk.write(file.trim(), &ran.stdout));
    Some(ran.stdout)
}

/// Whether the session's command was fleetsim's.
fn converse(desk: &Desk, session: &str) -> bool {
    let mut lines = session.lines();
    let Some(printed) = lines.next().and_then(|command| execute(desk, command)) else {
        return false;
    };
    let mut rest = printed.lines();
    for line in lines.filter(|line| !["", "…"].contains(&line.trim())) {
        let is_same = |own: &str| own.split_whitespace().eq(line.split_whitespace());
        assert!(rest.any(is_same), "the page has\n{line}\nbut fleetsim prints\n{printed}");
    }
    true
}

#[test]
fn the_readme_works() {
    follow("README.md");
}

#[test]
fn the_tutorial_works() {
    follow("docs/tutorial.md");
}

#[test]
fn the_page_on_the_format_works() {
    follow("docs/scenarios.md");
}

#[test]
fn the_page_on_the_model_works() {
    follow("docs/model.md");
}

#[test]
fn the_page_on_your_data_works() {
    follow("docs/your-data.md");
}

#[test]
fn the_page_on_sharding_works() {
    follow("docs/sharding.md");
}

#[test]
fn the_page_on_tuning_works() {
    follow("docs/tune.md");
}

#[test]
fn the_page_on_stress_works() {
    follow("docs/stress.md");
}

#[test]
fn the_page_on_presets_works() {
    follow("docs/presets.md");
}

#[test]
fn the_page_on_incidents_works() {
    follow("docs/incidents.md");
}

#[test]
fn the_page_on_pacing_works() {
    follow("docs/pacing.md");
}

#[test]
fn the_page_on_overload_works() {
    follow("docs/overload.md");
}

#[test]
fn the_page_on_queues_works() {
    follow("docs/queues.md");
}
