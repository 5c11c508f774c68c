//! One file, read in each way that a scenario can ask for: as an inventory, a log, or a table of rates.

#![no_main]

use fleetsim::Scenario;

const USES: [&str; 6] = [
    "duration = '1m'\ncontroller.c.schedule = 'once'\n[fleet.f]\nnames_file",
    "duration = '1m'\ncontroller.c.schedule = 'once'\n[fleet.f]\n\
     names_column = 'host'\nkeys_column = 'token'\nnames_file",
    "fleet.f.size = 2\n[controller.c]\nschedule = 'replay'\nfile",
    "fleet.f = {}\n[controller.c]\nschedule = 'replay'\ninstance_column = 'host'\nfile",
    "fleet.f.size = 2\n[controller.c]\nschedule = 'replay'\ncost_column = 'cost'\nfile",
    "fleet.f.size = 2\n[controller.c]\nschedule = 'poisson'\nrate.file",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    for keys in USES {
        let text = format!("source.s = {{}}\n{keys} = '{}'", file.path().display());
        _ = Scenario::parse(&text).map_err(|error| error.to_string());
    }
});
