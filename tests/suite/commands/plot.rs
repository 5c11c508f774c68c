//! `plot` redraws from the stored folder alone.

use super::*;

#[test]
fn it_draws_what_the_run_would_have_drawn() {
    let desk = Desk::with(FLEET);
    desk.run("run s.toml --only baseline -o drawn");
    desk.run("run s.toml --only baseline --no-charts -o later");
    fs::remove_file(desk.path("s.toml")).unwrap();
    desk.run("plot later");
    assert_same_files(&desk, "drawn", "later");
}

#[test]
fn a_view_goes_to_another_folder_and_leaves_the_results_alone() {
    let desk = Desk::with(&format!("{FLEET}[variant.slowly]\ncontroller.poll.interval = '15m'"));
    desk.run("run s.toml --no-charts");
    let earlier = files(&desk, "output/s");
    let load = |flags: &str| {
        desk.run(&format!("plot output/s --size 800x450 --only slowly {flags} -o view"));
        desk.read("view/charts/load.svg")
    };
    let whole = load("");
    assert!(whole.contains("slowly") && !whole.contains("herd"));
    let png = fs::read(desk.path("view/charts/load.png")).unwrap();
    assert_eq!(png[16..24], [800u32, 450].map(u32::to_be_bytes).concat());
    assert!(whole.contains("blip") && !load("--from 1m --to 5m").contains("blip"));
    assert_ne!(load("--theme dark"), whole);
    assert!(files(&desk, "output/s") == earlier);
}

#[test]
fn its_json_is_that_of_the_command_that_made_the_folder() {
    let desk = Desk::with(FLEET);
    for command in ["run s.toml", "tune s.toml --largest size=2..3"] {
        let printed = desk.run(&format!("{command} --no-charts --json")).stdout;
        let plot = "plot output/s --size 640x360 --only baseline --json";
        assert_eq!(desk.run(plot).stdout, printed, "{command}");
        let mut expected = json(&printed);
        expected["out"] = "view".into();
        assert_eq!(json(&desk.run(&format!("{plot} --quiet -o view")).stdout), expected);
    }
}
