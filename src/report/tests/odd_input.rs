//! Results with hostile names, damaged values or thousands of variants.

use serde_json::Value;

use super::*;

/// Replaces leaves of the stored form, which keeps names that refer to each other alike.
fn altered(results: &ResultSet, change: &mut dyn FnMut(&mut Value)) -> Option<ResultSet> {
    fn visit(value: &mut Value, change: &mut dyn FnMut(&mut Value)) {
        change(value);
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| visit(it, change)),
            Value::Object(fields) => fields.values_mut().for_each(|it| visit(it, change)),
            _ => {}
        }
    }
    let mut stored = serde_json::to_value(results).unwrap();
    visit(&mut stored, change);
    serde_json::from_value(stored).ok()
}

fn everything(results: &ResultSet) -> [String; 3] {
    let charts = charts(results, &SMALL).unwrap();
    [html(results, &charts), markdown(results, &charts), terminal(results, "")]
}

/// A search and a grid at once, with short series.
fn small() -> ResultSet {
    let mut results = ResultSet { search: tuned().search, ..grid() };
    results.variants.drain(1..18);
    for detail in results.variants.iter_mut().filter_map(|variant| variant.detail.as_mut()) {
        detail.sources[0].steps.retain(|step| step.time_s % 900.0 == 0.0);
        detail.callers[0].steps.retain(|step| step.time_s % 900.0 == 0.0);
        detail.queues[0].priorities.iter_mut().for_each(|level| level.steps.truncate(5));
    }
    results
}

#[test]
fn user_text_never_becomes_markup() {
    const HOSTILE: &str = "<script>\x1b[1m\u{0}[x](y)|\n# ";
    let mut results = altered(&small(), &mut |value| match value {
        // Of the name of a metric or an owner, only the entity's is the user's.
        Value::String(text) if text.starts_with("source.") || text.starts_with("controller.") => {
            *text = text.replace(".api", &format!(".{HOSTILE}pi")).replace("poll", HOSTILE);
        }
        Value::String(text)
            if !["smallest", "seconds", "per-second", "scan", "refine", "confirm", "<="]
                .contains(&text.as_str()) =>
        {
            *text = text.replace("a", HOSTILE);
        }
        _ => {}
    })
    .unwrap();
    results.command.clear();
    let [page, short, text] = everything(&results);
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert!(short.contains(r"\<script\>") && !short.contains("[x](y)") && !short.contains("\n# "));
    assert!([page, short, text].concat().chars().all(|c| c == '\n' || !c.is_control()));
}

#[test]
fn no_stored_value_causes_a_panic() {
    let results = small();
    for seed in 0..24_u64 {
        let mut state = seed;
        let damaged = altered(&results, &mut |value| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            let (roll, pick) = (state >> 33, (state >> 20) as usize);
            match value {
                _ if roll % (2 + seed) != 0 => {}
                Value::Number(it) if it.is_f64() => {
                    *value = [0.0, -1.0, 1e-300, 1e308, -1e308, 1e15][pick % 6].into();
                }
                Value::Number(_) => *value = [0, 1, i32::MAX][pick % 3].into(),
                Value::Array(items) if items.len() > 2 && pick % 4 == 0 => {
                    items.truncate(pick / 4 % 2 * 2)
                }
                _ => {}
            }
        });
        assert!(everything(&damaged.unwrap())[0].ends_with("</html>\n"));
    }
}

#[test]
fn a_grid_of_thousands_is_cut_short() {
    let run =
        |at| variant(&format!("size={at}"), &[("source.api.peak_rps", &[f64::from(at), 1.0])]);
    let [page, short, text] = everything(&results((0..3000).map(run).collect()));
    assert_says(&text, "See summary.csv for 2,976 more variants.");
    assert!(text.lines().count() < 70 && short.lines().count() < 60 && page.len() < 50_000);
}
