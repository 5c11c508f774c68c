//! Each preset against the figures of the system that it stands for, through whole runs.

mod budgets;
mod clients;
mod hints;
mod measured;
mod sources;

/// An outage from `at`, to the end unless `more` says how long it lasts.
fn outage(at: &str, mode: &str, more: &str) -> String {
    let name = at.replace('.', "-");
    let keys = format!("kind = 'outage'\nat = '{at}'\nmode = '{mode}'\n{more}");
    format!("[event.at-{name}]\n{keys}\n")
}

fn always(mode: &str) -> String {
    outage("0s", mode, "")
}
