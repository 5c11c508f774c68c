//! Valid scenarios from the table in `features.txt`. Scenario n has the nth pair of features.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use fleetsim::Scenario;
use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::Rng;

use super::plan::{INPUTS, Plan};
use super::trial::seeds;
use crate::support::repository;

const TABLE: &str = include_str!("features.txt");
/// Two features that no valid scenario joins in so many draws exclude each other.
const DRAWS: usize = 60;

struct Feature {
    name: &'static str,
    lines: &'static str,
}

static FEATURES: LazyLock<Vec<Feature>> = LazyLock::new(|| {
    let entries = TABLE.split("\n[").skip(1).map(|entry| entry.split_once("]\n").unwrap());
    entries.map(|(name, lines)| Feature { name, lines }).collect()
});

/// Shuffled, so that a short run of seeds has every feature too.
static PAIRS: LazyLock<Vec<[&str; 2]>> = LazyLock::new(|| {
    let names = || FEATURES.iter().map(|feature| feature.name);
    let with_earlier = |(count, one)| names().take(count).map(move |other| [other, one]);
    let (mut pairs, mut dice): (Vec<_>, _) =
        (names().enumerate().flat_map(with_earlier).collect(), Dice::new(0));
    (1..pairs.len()).for_each(|last| pairs.swap(last, dice.below(last + 1)));
    pairs
});

pub(super) struct Dice {
    random: Pcg64Mcg,
    /// What `$delay` stands for.
    delays: &'static str,
}

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        let random = Pcg64Mcg::new(u128::from(seed + 1).wrapping_mul(u128::MAX / 1_000_003));
        let mut dice = Self { random, delays: "" };
        dice.delays = dice.pick(&["$zero", "$round", "$round", "$rough", "$rough"]);
        dice
    }

    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.random.next_u32() as usize % bound
    }

    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub(super) fn plan(&mut self, template: &str) -> Plan {
        Plan::of(&self.settle(template))
    }

    /// Settles every `$name` and `<a|b>`.
    pub(super) fn settle(&mut self, template: &str) -> String {
        let mut text = template.to_owned();
        while let Some(start) = text.find('$') {
            let length = text[start + 1..].bytes().take_while(u8::is_ascii_lowercase).count();
            let name = &text[start..=start + length];
            let defined = |line: &'static str| line.strip_prefix(name)?.strip_prefix(' ');
            let meaning = TABLE.lines().find_map(defined);
            let meaning = if name == "$delay" { self.delays } else { meaning.expect(name) };
            text.replace_range(start..=start + length, meaning);
        }
        while let Some(start) = text.rfind('<') {
            let end = start + text[start..].find('>').unwrap();
            let choice = self.pick(&text[start + 1..end].split('|').collect::<Vec<_>>()).to_owned();
            text.replace_range(start..=end, &choice);
        }
        text
    }
}

/// Scenario `seed`, and the names of its features.
pub(super) fn generate(seed: u64) -> (Plan, Vec<&'static str>) {
    let (mut dice, pair) = (Dice::new(seed), PAIRS[seed as usize % PAIRS.len()]);
    let more = dice.pick(&[0, 0, 1, 2, 3, 4, 6, 9]);
    let draw = |turn: usize| {
        let mut names = Vec::new();
        let sure = if turn < DRAWS { &pair[..] } else { &pair[..1] };
        sure.iter().for_each(|name| switch_on(name, &mut names));
        // Fewer and fewer others, in case it is they that do not fit.
        for _ in (turn % DRAWS) / 3..more {
            switch_on(FEATURES[dice.below(FEATURES.len())].name, &mut names);
        }
        let plan = assemble(&names, &mut dice)?;
        Scenario::parse(&plan.text()).is_ok().then_some((plan, names))
    };
    (0..2 * DRAWS).find_map(draw).unwrap_or_else(|| panic!("{} is never valid", pair[0]))
}

fn lines_of(name: &str) -> impl Iterator<Item = &'static str> + use<> {
    let feature = FEATURES.iter().find(|feature| feature.name == name).expect(name);
    feature.lines.lines().filter(|line| !line.starts_with('#'))
}

fn switch_on(name: &'static str, names: &mut Vec<&'static str>) {
    if !names.contains(&name) {
        names.push(name);
        let needs = lines_of(name).filter_map(|line| line.strip_prefix("+ "));
        needs.for_each(|need| switch_on(need, names));
    }
}

/// None if two of the features disagree.
fn assemble(names: &[&str], dice: &mut Dice) -> Option<Plan> {
    let lines: Vec<&str> = names.iter().flat_map(|name| lines_of(name)).collect();
    let lines = dice.settle(&lines.join("\n"));
    let mut hops = vec!["source.front", "source.mid", "queue.q"];
    hops.retain(|hop| lines.contains(hop));
    let may_end = hops.contains(&"queue.q") && (hops.len() > 1 || !lines.contains("SOURCE"));
    if !may_end || dice.below(2) == 0 {
        hops.push("source.api");
    }
    let lines = focus(&lines, &hops, dice);
    let (soft, firm): (Vec<_>, Vec<_>) = lines.lines().partition(|line| line.starts_with('?'));

    let mut plan = Plan::of(&format!(
        ": duration = '20s'; resolution = '1s'; replications = 1; seed = {}
         controller.c: fleet = 'f'; target = {}",
        dice.below(1000),
        quoted_name(hops[0])
    ));
    for link in hops.windows(2) {
        plan.absorb(Plan::of(&format!("{}.call: target = {}", link[0], quoted_name(link[1]))));
    }
    plan.absorb(Plan::of(&firm.join("\n"))).then_some(())?;
    plan.absorb(Plan::of(&soft.join("\n").replace('?', "")));
    fill_in(&mut plan, &hops, dice);
    Some(plan)
}

fn quoted_name(table: &str) -> String {
    format!("'{}'", table.split_once('.').unwrap().1)
}

/// Picks the place at which the features meet.
fn focus(lines: &str, hops: &[&str], dice: &mut Dice) -> String {
    let hop = dice.below(hops.len());
    let mut near = hops[hop..].iter().chain(hops.iter().rev());
    let source = near.find(|hop| hop.starts_with("source")).unwrap_or(&"source.api");
    let mut controllers = vec!["controller.c", "controller.s", "controller.fetch"];
    controllers.retain(|own| *own == "controller.c" || lines.contains(&format!("{own}:")));
    let controller = dice.pick(&controllers);
    let is_onward = hop > 0 && controller == "controller.c";
    let caller = if is_onward { format!("{}.call", hops[hop - 1]) } else { controller.to_owned() };
    lines
        .replace("HEAD_NAME", &quoted_name(hops[0]))
        .replace("SOURCE_NAME", &quoted_name(source))
        .replace("SOURCE", source)
        .replace("CONTROLLER", controller)
        .replace("CALLER", &caller)
}

/// What every scenario needs, where no feature has set it.
fn fill_in(plan: &mut Plan, hops: &[&str], dice: &mut Dice) {
    let mut lines: Vec<_> = hops.iter().map(|hop| format!("{hop}: network = $delay")).collect();
    lines.push("fleet.f: size = <1|2|4|4|6|8>".to_owned());
    if !plan.has("controller.c.schedule") {
        let usual = ["aligned", "aligned", "stable phase", "ticker", "sleep", "poisson"];
        lines.extend(lines_of(dice.pick(&usual)).map(str::to_owned));
    }
    // The default of five minutes would put most retries after the end.
    for caller in plan.tables_with("target") {
        let is_set = |key| plan.has(&format!("{caller}.{key}"));
        let is_default =
            plan.get(&format!("{caller}.retry.backoff")).is_none_or(|own| own == "decorrelated");
        if is_default && !is_set("preset") && !is_set("retry.not_before") {
            lines.push(format!("{caller}.retry: not_before_jitter = <0|$span>"));
        }
    }
    plan.absorb(dice.plan(&lines.join("\n")));
}

/// With `SCENARIOS_OUT`, it also writes the scenarios to that folder.
#[test]
fn the_generator_joins_features_in_pairs() {
    let out = std::env::var_os("SCENARIOS_OUT").map(PathBuf::from);
    if let Some(out) = &out {
        fs::create_dir_all(out.join("inputs")).unwrap();
        for file in fs::read_dir(repository(INPUTS)).unwrap().flatten() {
            fs::copy(file.path(), out.join("inputs").join(file.file_name())).unwrap();
        }
    }
    let (seeds, mut apart) = (seeds(0..500), Vec::new());
    for seed in seeds.clone() {
        let ((plan, names), pair) = (generate(seed), PAIRS[seed as usize % PAIRS.len()]);
        if !pair.iter().all(|name| names.contains(name)) {
            apart.push(pair);
        }
        if let Some(out) = &out {
            let text = format!("# {}\n{}", names.join(", "), plan.text_with_inputs_in("inputs"));
            fs::write(out.join(format!("{seed:06}.toml")), text).unwrap();
        }
    }
    // Few exclude each other, as two schedules do.
    assert!(apart.len() as u64 <= 1 + seeds.end / 40, "never joined: {apart:?}");
}

#[test]
fn every_key_and_choice_is_in_some_feature() {
    // These do not bear on a run, or are set for every scenario.
    let others = "version title description headline checks seed replications duration resolution network call";
    let words: Vec<&str> =
        TABLE.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).collect();
    let page = fs::read_to_string(repository("docs/keys.md")).unwrap();
    for (key, rest) in page.lines().filter_map(|row| row.strip_prefix("| `")?.split_once("` | ")) {
        assert!(words.contains(&key) || others.split(' ').any(|own| own == key), "{key}");
        let value = rest.split(" | ").next().unwrap();
        for choice in value.split_once("one of ").iter().flat_map(|(_, all)| all.split(", ")) {
            assert!(TABLE.contains(&format!("'{choice}'")), "{key} = {choice}");
        }
    }
}
