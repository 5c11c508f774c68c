//! Puts what was found together as the keys of a source, each with a sentence that says why.

use super::guard::{Guard, guard};
use super::log::{Ending, Log, Request};
use super::refusals::Cause;
use super::rules::{Opening, Rule, Shape};
use super::service::{self, spelled};
use super::statistics::{mean, rounded};
use super::workers::{Account, Visits};
use crate::scenario::grouped;

const COMMENT_WIDTH: usize = 98;

/// A sentence, and the lines of TOML that it is about.
struct Part(String, Vec<String>);

pub(super) struct Model(Vec<Part>);

impl Model {
    /// The one that the log supports best comes first.
    pub(super) fn candidates(log: &Log) -> Vec<Self> {
        let mut requests = log.requests.clone();
        let accounts =
            |requests: &[Request]| Visits::new(requests).map(|visits| (visits.accounts(), visits));
        let mut found = accounts(&requests);
        let mut guards = Vec::new();
        // A limit stands before a backlog, and is what 429 is for.
        for status in [429, 503] {
            let queue =
                found.iter().flat_map(|(all, _)| all.first()).find(|it| it.workers.is_some());
            let Some(guard) = guard(log, &mut requests, status, queue) else { continue };
            if let Guard::Holding(..) = guard {
                found = accounts(&requests);
            }
            requests.retain(|it| it.ending != Ending::Refused(status));
            guards.push((status, guard));
        }
        let model = |found| {
            let mut parts = server(log, &guards, found);
            parts.extend(errors(&requests));
            Self(parts)
        };
        match &found {
            Some((all, visits)) => {
                all.iter().map(|account| model(Some((account, visits)))).collect()
            }
            None => vec![model(None)],
        }
    }

    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|Part(remark, _)| remark.clone())
    }

    pub(super) fn keys(&self) -> String {
        let part = |Part(remark, keys): &Part| {
            comment(remark) + &keys.iter().map(|key| format!("{key}\n")).collect::<String>()
        };
        "# A server's log does not see the way to it. Add that for your clients.\nnetwork = \"0s\"\n".to_owned() + &self.0.iter().map(part).collect::<String>()
    }
}

pub(super) fn comment(text: &str) -> String {
    let mut lines = vec![String::from("#")];
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < COMMENT_WIDTH) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("# {word}")),
        }
    }
    lines.join("\n") + "\n"
}

fn server(log: &Log, guards: &[(u16, Guard)], found: Option<(&Account, &Visits)>) -> Vec<Part> {
    let workers = found.and_then(|(account, _)| account.workers);
    let (mut parts, mut backlog) = (Vec::new(), None);
    for (status, guard) in guards.iter().rev() {
        match *guard {
            Guard::Limit(Cause::Rule(
                Rule { shape: Shape::Cap, size, per_client: false },
                rival,
            )) if backlog.is_none() && workers <= Some(size) => {
                backlog = Some(full(*status, size, workers, rival));
            }
            Guard::MaxWait(seconds) if backlog.is_none() && workers.is_some() => {
                let wait = spelled(seconds);
                backlog = Some(Part(
                    format!("A request that has waited {wait} gets {status}."),
                    vec![format!("backlog.max_wait = \"{wait}\"")],
                ));
            }
            Guard::MaxWait(_) => {}
            Guard::Limit(Cause::Rule(rule, rival)) => {
                parts.insert(
                    0,
                    limit(
                        *status,
                        &keys_of(rule),
                        format!("The {status}s are those of {}.{}", in_words(rule), doubt(rival)),
                    ),
                );
            }
            Guard::Holding(rule, delay) => {
                let keys = keys_of(Rule { size: rule.size - 1, ..rule })
                    .replace("token-bucket", "nginx")
                    + &format!(", delay = {delay}");
                parts.insert(0, limit(*status, &keys, format!("The {status}s are those of {}. It also holds requests back to that rate, as nginx does without nodelay.", in_words(rule))));
            }
            Guard::Limit(Cause::Chance(share)) => {
                let remark = format!(
                    "No rate or capacity explains the {status}s, so the model has them fall at random on {} of requests. That says nothing of another load.{}",
                    percent(share),
                    of_clients(log, *status),
                );
                parts.insert(
                    0,
                    limit(
                        *status,
                        &format!("kind = \"random\", share = \"{}\"", percent(share)),
                        remark,
                    ),
                );
            }
        }
    }
    if guards.is_empty() && log.has_statuses {
        let times: Vec<f64> = log.requests.iter().map(|it| it.at).collect();
        let in_second = |(place, at): (usize, &f64)| {
            place + 1 - times.partition_point(|other| *other <= at - 1.0)
        };
        let peak = grouped(times.iter().enumerate().map(in_second).max().unwrap_or(0) as u64);
        parts.push(Part(format!("Nothing was refused, so any limit lies beyond this traffic, whose busiest second had {peak} requests."), Vec::new()));
    }
    let Some((account, visits)) = found else {
        let remark = match log.requests.iter().any(|it| it.lasted.is_some()) {
            true => {
                "No request with a duration was served, so the log cannot tell the service time or the workers."
            }
            false => {
                "The log has no durations, so it cannot tell the service time or the workers. With nginx, add $request_time to its format."
            }
        };
        parts.push(Part(remark.into(), Vec::new()));
        return parts;
    };
    parts.extend(service_time(account));
    match workers {
        Some(count) => {
            parts.push(pool(count, account));
            let longer = visits.slowing_when_full(count).filter(|_| account.contention == 0.0);
            parts.extend(longer.map(|longer| Part(format!("Service slows under load: it takes {} longer when all workers are busy, and the model has the mean of both. If the host was busy with other work, fit a quieter log.", spelled(rounded(longer, 2))), Vec::new())));
            let most = grouped((visits.most_inside() - count).into());
            parts.push(backlog.unwrap_or(Part(format!("The backlog was never seen to be full: it holds at least {most}."), Vec::new())));
        }
        None => parts.push(backlog.unwrap_or_else(|| {
            let least = visits.fewest_workers(if log.whole_seconds { 1.0 } else { 0.002 });
            let (least, noun) = (grouped(least.into()), if least == 1 { "worker" } else { "workers" });
            Part(format!("No request was seen to wait for a worker. The server has at least {least} {noun}, and the log cannot tell how many."), Vec::new())
        })),
    }
    parts
}

/// What the clients have to do with refusals that no rule explains.
fn of_clients(log: &Log, status: u16) -> String {
    if log.clients == 1 {
        return " No limit for each client was tried, since the log names no two: see --instance-column.".into();
    }
    let mut counts = vec![(0.0, 0.0); log.clients];
    for request in &log.requests {
        let (all, refused) = &mut counts[request.client as usize];
        (*all, *refused) =
            (*all + 1.0, *refused + f64::from(request.ending == Ending::Refused(status)));
    }
    let share = counts.iter().map(|it| it.1).sum::<f64>() / log.requests.len() as f64;
    let is_hit =
        |(all, refused): &&(f64, f64)| refused - all * share > 5.0 * (all * share).sqrt() + 3.0;
    match counts.iter().filter(is_hit).count() {
        0 => String::new(),
        hit => format!(
            " In the log they are not random: {} of {} clients get far more than their share.",
            grouped(hit as u64),
            grouped(log.clients as u64)
        ),
    }
}

fn full(status: u16, most: u32, workers: Option<u32>, rival: Option<Rule>) -> Part {
    let doubt = doubt(rival);
    match workers {
        Some(workers) => Part(
            format!("The backlog holds {}, and more get {status}.{doubt}", most - workers),
            vec![format!("backlog.size = {}", most - workers)],
        ),
        None => Part(
            format!(
                "It works on {most} requests at once, and more get {status}. None was seen to wait.{doubt}"
            ),
            vec![format!("workers = {most}"), "backlog.size = 0".into()],
        ),
    }
}

fn pool(count: u32, account: &Account) -> Part {
    let capacity = f64::from(count)
        / (mean(account.services.iter().copied()) + account.contention * f64::from(count))
            .max(1e-6);
    let doubt = match (account.plausible.start(), account.plausible.end()) {
        (least, most) if least < most => {
            format!(" Any count from {least} to {most} fits about as well.")
        }
        _ => String::new(),
    };
    let noun = if count == 1 { "worker" } else { "workers" };
    let remark = format!(
        "Requests wait for {count} {noun}, enough for {} a second.{doubt}",
        rounded(capacity, 3)
    );
    Part(remark, vec![format!("workers = {count}")])
}

fn service_time(account: &Account) -> Vec<Part> {
    let ((value, words), each) =
        (service::distribution(&account.services), spelled(account.contention));
    let service = Part(format!("Service takes {words}."), vec![format!("service_time = {value}")]);
    let remark = format!(
        "Service slows under load: add {each} for each request that is being served. If the host was busy with other work, fit a quieter log."
    );
    let slowing =
        (account.contention > 0.0).then(|| Part(remark, vec![format!("contention = \"{each}\"")]));
    [service].into_iter().chain(slowing).collect()
}

fn errors(admitted: &[Request]) -> Vec<Part> {
    let part = |(ending, key, statuses): (Ending, &str, &str)| {
        let share = mean(
            admitted.iter().filter(|it| it.is_evidence).map(|it| f64::from(it.ending == ending)),
        );
        // If all fail, rounding must not make the two add up to more than all.
        let text =
            percent(if admitted.iter().any(|it| it.is_evidence && it.ending == Ending::Served) {
                share
            } else {
                0.995 * share
            });
        (share > 0.0).then(|| {
            Part(
                format!("{text} of the requests that are let in fail with {statuses}."),
                vec![format!("{key} = \"{text}\"")],
            )
        })
    };
    [(Ending::Error, "error_rate", "5xx"), (Ending::Fatal, "fatal_rate", "4xx")]
        .into_iter()
        .filter_map(part)
        .collect()
}

fn percent(share: f64) -> String {
    format!("{}%", rounded(100.0 * share, 3))
}

/// A log does not show hints.
fn limit(status: u16, keys: &str, remark: String) -> Part {
    let name = if status == 429 { "quota" } else { "overload" };
    let hint =
        if keys.contains("bucket") || keys.contains("window") { ", hint = \"none\"" } else { "" };
    Part(remark, vec![format!("limit.{name} = {{ {keys}{hint} }}")])
}

/// In the first period that makes its count whole.
fn rate(per_second: f64) -> String {
    let counts = [("s", 1.0), ("m", 60.0), ("h", 3600.0)]
        .map(|(unit, period)| (unit, rounded(per_second * period, 6)));
    let (unit, count) = counts
        .into_iter()
        .find(|(_, count)| count.fract() == 0.0)
        .unwrap_or(("d", (per_second * 86_400.0).round().max(1.0)));
    format!("{count}/{unit}")
}

fn keys_of(Rule { shape, size, per_client }: Rule) -> String {
    let keys = match shape {
        Shape::Bucket { per_second } => {
            format!("kind = \"token-bucket\", rate = \"{}\", burst = {size}", rate(per_second))
        }
        Shape::Cap => format!("kind = \"concurrency\", max = {size}"),
        Shape::Window { period, opening: Opening::Clock | Opening::Shifted(_) } => {
            format!("kind = \"fixed-window\", rate = \"{size}/{period}\"")
        }
        Shape::Window { period, .. } => format!(
            "kind = \"fixed-window\", rate = \"{size}/{period}\", align = \"first-request\""
        ),
        Shape::Sliding { period } => {
            format!("kind = \"sliding-window\", rate = \"{size}/{period}\", exact = true")
        }
    };
    keys + if per_client { ", per = \"instance\"" } else { "" }
}

fn in_words(Rule { shape, size, per_client }: Rule) -> String {
    let words = match shape {
        Shape::Bucket { per_second } => {
            format!("a limit of {} that lets {size} through at once", rate(per_second))
        }
        Shape::Cap => format!("a limit of {size} requests in flight"),
        Shape::Window { period, opening: Opening::Shifted(_) } => {
            format!(
                "a limit of {size} in each window of {period}, out of step with the log's clock, which the model's windows follow"
            )
        }
        Shape::Window { period, .. } => format!("a limit of {size} in each window of {period}"),
        Shape::Sliding { period } => format!("a limit of {size} in any {period}"),
    };
    words + if per_client { ", for each client" } else { "" }
}

fn doubt(rival: Option<Rule>) -> String {
    rival
        .map(|rival| format!(" The log can hardly tell that from {}.", in_words(rival)))
        .unwrap_or_default()
}
