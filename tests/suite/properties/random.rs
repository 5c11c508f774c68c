//! Valid scenarios that mix every feature at random.

use std::ops::Range;

use rand::Rng;
use rand_pcg::Pcg64Mcg;

pub(super) struct Dice(Pcg64Mcg);

const DELAYS: &[&str] = &[
    "'5ms'",
    "'200ms'",
    "{ kind = 'exponential', mean = '100ms' }",
    "{ kind = 'uniform', min = 0, max = '1s' }",
    "{ kind = 'lognormal', median = '30ms', p99 = '2s' }",
    "{ kind = 'bimodal', fast = '10ms', slow = '3s', slow_share = '10%' }",
];
const RETRIES: &[&str] = &[
    "not_before_jitter = '2s'",
    "backoff = 'none'",
    "backoff = 'fixed', min_delay = '200ms', max_retries = 8, max_duration = '2s'",
    "backoff = 'exponential', min_delay = '50ms', jitter = 'full', at_once_on = ['glitch']",
    "backoff = 'random', min_delay = 0, max_delay = '1s', budget.kind = 'share'",
    "backoff = 'decorrelated-aws', budget = { kind = 'tokens', size = 20 }, node = 'same'",
    "backoff = 'fixed', chain_stop = true, deadline_stop = true, connect_tries = 3",
];
const BREAKERS: &[&str] = &[
    "trip = 'consecutive', errors = 2, open_for = '1s', probes = 1",
    "trip = 'threshold', errors = 3, per = 'node', open_growth = 2",
    "min_samples = 4, open_for = '500ms', probe_health = true, fallback = true",
];
const LIMITS: &[&str] = &[
    "kind = 'token-bucket', rate = '10/s', burst = 5",
    "kind = 'fixed-window', rate = '5/2s', per = 'key', hint = 'reset', free_unchanged = true",
    "kind = 'sliding-window', rate = '20/3s', per = 'node', penalty = '1s'",
    "kind = 'nginx', rate = '5/s', burst = 8",
    "kind = 'concurrency', max = 2, per = 'instance'",
];
const OUTAGES: &[&str] = &["error", "refuse", "unreachable", "hang"];

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        Self(Pcg64Mcg::new(u128::from(seed + 1).wrapping_mul(u128::MAX / 1_000_003)))
    }

    pub(super) fn from(&mut self, range: Range<u32>) -> u32 {
        range.start + self.0.next_u32() % (range.end - range.start)
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.from(0..choices.len() as u32) as usize]
    }

    /// Each of the lines with a chance of one in three.
    fn some(&mut self, lines: &[&str]) -> String {
        lines.iter().filter(|_| self.from(0..3) == 0).map(|line| format!("{line}\n")).collect()
    }

    fn policy(&mut self, target: &str) -> String {
        let retry = format!("retry = {{ {} }}\n", self.pick(RETRIES));
        // A queue has neither nodes nor a health endpoint.
        let breakers = if target == "q" { &BREAKERS[..1] } else { BREAKERS };
        let breaker = format!("breaker = {{ {} }}", self.pick(breakers));
        let backup =
            format!("backup = {{ after = '100ms', count = 2, cancel = {} }}", self.from(0..2) == 0);
        retry + &self.some(&["timeout = '400ms'", "pace.rate = '3/s'", &breaker, &backup])
    }

    fn controller(&mut self, name: &str, target: &str) -> String {
        let schedule = self.pick(&[
            "interval = '3s'\nstartup_spread = '2s'",
            "schedule = 'aligned'\ninterval = '5s'",
            "schedule = 'ticker'\ninterval = '2s'",
            "schedule = 'sleep'\ninterval = '1s'",
            "schedule = 'once'",
            "schedule = 'poisson'\nrate = '8/s'",
        ]);
        let several = if target == "q" { "" } else { "requests = 2\nrequests_on_change = 3" };
        let more =
            self.some(&["tick_jitter = '1s'", "deadline = '1500ms'", "priority = 2", several]);
        format!(
            "[controller.{name}]\ntarget = '{target}'\n{schedule}\n{more}{}",
            self.policy(target)
        )
    }

    fn source(&mut self, name: &str, onward: Option<&str>) -> String {
        let backlog =
            self.pick(&["order = 'lifo'", "order = 'priority', aging = '1s'", "size = 3"]);
        let workers = format!(
            "workers = 2\nbacklog = {{ {backlog}, drop_expired = {} }}",
            self.from(0..2) == 0
        );
        let health = self.pick(&["deep = true", "by = 'instances'", "panic_below = 0"]);
        let (network, nodes) = (self.pick(DELAYS), self.from(1..4));
        let balance = self.pick(&["round-robin", "random", "least-busy"]);
        let options = [
            &format!("service_time = {}", self.pick(DELAYS)),
            &format!("limit.one = {{ {} }}", self.pick(LIMITS)),
            &format!("limit.two = {{ {} }}", self.pick(LIMITS)),
            &format!("health = {{ interval = '2s', down_after = 1, {health} }}"),
            &workers,
            "contention = '10ms'",
            "error_rate = '20%'\nglitch_rate = '5%'\nfatal_rate = '5%'",
            "conflicts = true",
        ];
        let options = self.some(&options);
        let call =
            onward.map(|to| format!("[source.{name}.call]\ntarget = '{to}'\n{}", self.policy(to)));
        format!(
            "[source.{name}]\nnetwork = {network}\nnodes = {nodes}\nbalance = '{balance}'\n\
             publish_every = '7s'\n{options}{}",
            call.unwrap_or_default()
        )
    }

    fn queue(&mut self) -> String {
        let order = self.pick(&[
            "order = 'fifo'",
            "aging = '1s'",
            "preempt = true",
            "preempt = true\naging = '2s'",
            "order = 'weighted'\nweights = { 0 = 1, 2 = 3 }",
        ]);
        let consumers = self.pick(&[
            "consumers = 1",
            "consumers = 4",
            "pool.all.priorities = [0, 2]\npool.high.priorities = [2]",
            "autoscale = { min = 0, max = 5, backlog_per_consumer = 2, every = '1s', startup = '2s' }",
        ]);
        let options = self.some(&[
            "size = 5",
            "sessions = true",
            "partitions = 2\npartition_rate = '3/s'",
            "lease = '150ms'",
            "lease_renew = '1s'",
            "max_deliveries = 2",
            "poison_rate = '10%'",
            "redeliver_after = '1s'",
            "crash_rate = '10%'\nrestart_after = '1s'",
            "poll_every = '300ms'",
        ]);
        format!("[queue.q]\nservice_time = {}\n{order}\n{consumers}\n{options}", self.pick(DELAYS))
    }

    fn event(&mut self, number: u32, kinds: &[&str], repeats: bool) -> String {
        let kind = self.pick(kinds).replace("MODE", self.pick(OUTAGES));
        let lasts = format!("lasts = '{}s'\n", self.from(1..6));
        let lasts = if kind.contains("restart") { "" } else { &lasts };
        let every = if repeats { self.some(&["every = '8s'"]) } else { String::new() };
        format!("[event.e{number}]\nat = '{}s'\n{kind}\n{lasts}{every}", self.from(0..15))
    }

    pub(super) fn scenario(&mut self) -> String {
        let mut text =
            format!("duration = '20s'\nreplications = 1\nseed = {}\n", self.from(0..1000));
        text += &self.some(&["warmup = '3500ms'"]);
        let boots = self.pick(&["running = true", "boot_over = '3s'", "clock_skew = '1s'"]);
        text += &format!("[fleet.f]\nsize = {}\nkeys = 2\n{boots}\n", self.from(2..20));
        let mut events = vec![
            "kind = 'outage'\nsource = 'api'\nmode = 'MODE'",
            "kind = 'outage'\nsource = 'db'\nmode = 'MODE'\nnodes_down = 1",
            "kind = 'slowdown'\nsource = 'api'\nfactor = 5",
            "kind = 'errors'\nsource = 'db'\nerror_rate = '60%'",
            "kind = 'scale'\nsource = 'api'\nnodes = 2\nworkers = 1",
            "kind = 'restart'\nstate = 'lose'\nover = '2s'\ndown_for = '1s'\nshare = '50%'",
            "kind = 'restart'\nstate = 'keep'",
            "kind = 'pause'\nover = '1s'",
        ];
        let onward = [None, None, Some("db"), Some("q")][self.from(0..4) as usize];
        text += &(self.source("api", onward) + &self.source("db", None));
        text += &(self.controller("one", "api") + &self.controller("two", "db"));
        text += &self.some(&["[controller.stream]\ntarget = 'api'\nschedule = 'stream'\n\
            startup_spread = '1s'\nfetch_on_publish = 'fetch'\nretry.not_before_jitter = '1s'\n\
            [controller.fetch]\ntarget = 'db'\nschedule = 'triggered'"]);
        if onward == Some("q") || self.from(0..2) == 0 {
            text += &(self.controller("producer", "q") + &self.queue());
            let call = format!("[queue.q.call]\ntarget = 'db'\n{}", self.policy("db"));
            text += &self.some(&[&call]);
            events.push("kind = 'outage'\nqueue = 'q'\nmode = 'MODE'");
        }
        (0..self.from(0..4)).fold(text, |text, number| text + &self.event(number, &events, true))
    }

    /// Producers send once each within 10 s, and the queue has an hour.
    pub(super) fn draining_queue(&mut self) -> String {
        let producers = "duration = '1h'\nreplications = 1\nfleet.f = { size = 30, boot_over = '10s' }\n\
            controller.low = { target = 'q', schedule = 'once' }\n\
            controller.high = { target = 'q', schedule = 'once', priority = 2 }\n\
            source.db = { error_rate = '20%' }\n";
        let events = [
            "kind = 'outage'\nqueue = 'q'\nmode = 'MODE'",
            "kind = 'outage'\nsource = 'db'\nmode = 'MODE'",
        ];
        let call = "[queue.q.call]\ntarget = 'db'\ntimeout = '1s'\nretry.not_before = 'never'";
        let text = producers.to_owned() + &self.queue() + &self.some(&[call]);
        (0..self.from(0..4)).fold(text, |text, number| text + &self.event(number, &events, false))
    }

    /// Far more traffic than the limit admits.
    pub(super) fn pressing(&mut self, limit: &str) -> String {
        format!(
            "duration = '10s'\nfleet.f.size = 50\n\
             [source.api]\nnetwork = {}\nlimit.l = {{ {limit} }}\n\
             [controller.c]\nschedule = 'poisson'\nrate = '200/s'\nretry = {{ {} }}",
            self.pick(DELAYS),
            self.pick(RETRIES)
        )
    }
}
