//! What answers the page of `explore`, whether the program serves it or a saved page runs it as WebAssembly.

#[cfg(feature = "explore")]
pub(crate) mod page;
mod protocol;
#[cfg(feature = "explore")]
pub(crate) mod server;
mod sliders;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;

use crate::experiment::{self, Limits, Runner, empty_results};
use crate::report::{Size, Theme, View, page::picture};
use crate::results::files::tables;
use crate::results::{ResultSet, ShownReplication, VariantResults};
use crate::scenario::{BASELINE, Document, Error, Setting, Variant, export, quoted};
use crate::time::Span;
use protocol::{Answer, Reply, State};
pub(crate) use protocol::{Question, Setup};

/// The runs of so many designs are kept.
const REMEMBERED: usize = 12;
/// A zoom has about so many steps.
const ZOOM_STEPS: f64 = 400.0;

pub(crate) struct Explorer {
    setup: Setup,
    /// It holds the input files, and every text is read as its sibling.
    first: Document,
    /// By the scenario with its defaults filled in, and any zoom. The latest used comes last.
    runs: Mutex<IndexMap<String, VariantResults>>,
}

impl Explorer {
    pub(crate) fn new(mut setup: Setup, limits: Limits) -> Result<Self, Error> {
        // A damaged file is empty, since no content at all stands for the one on disk.
        let content = |text: String| BASE64_STANDARD.decode(text).unwrap_or_default();
        let inputs =
            setup.inputs.drain(..).map(|(path, own)| (PathBuf::from(path), own.map(content)));
        let first =
            Document::parse(Path::new(&setup.file), "")?.sealed(limits.bytes, inputs.collect());
        Ok(Self { setup, first, runs: Mutex::default() })
    }

    pub(crate) fn reply(&self, runner: &Runner<'_>, question: &Question) -> Vec<u8> {
        let answer = self.answer(runner, question).map(|own| Reply::Answer(own.into()));
        encode(&answer.unwrap_or_else(|error| mistake(&error, Path::new(&self.setup.file))))
    }

    /// The whole file, and the design that the sliders start from.
    fn documents(&self, state: &State) -> Result<[Document; 2], Error> {
        let mut document = self.first.sibling(state.text.as_ref().unwrap_or(&self.setup.text))?;
        self.setup
            .settings
            .iter()
            .try_for_each(|(path, value)| document.set(&Setting::new("--set", path, value)))?;
        self.setup.checks.iter().for_each(|check| document.add_check("--check", check));
        let name = state.variant.as_deref().unwrap_or(BASELINE);
        if name != BASELINE && document.variant_names().all(|own| own != name) {
            return Err(Error::new(format!("there is no variant {}", quoted(name))));
        }
        let design = document.design(name);
        Ok([document, design])
    }

    fn variant(&self, name: &str, state: &State) -> Result<Variant, Error> {
        let settings: Vec<_> =
            state.values.iter().map(|(path, value)| Setting::new("--set", path, value)).collect();
        self.documents(state)?[1].with(name, &settings)
    }

    /// The baseline, the design being tried if that differs, and one that is pinned.
    fn variants(&self, question: &Question) -> Result<(Vec<Variant>, usize), Error> {
        let (tried, mut all) = (
            self.variant("what-if", &question.state)?,
            vec![self.variant(BASELINE, &State::default())?],
        );
        all.extend(Some(tried).filter(|own| own.written != all[0].written));
        let tried = all.len() - 1;
        all.extend(
            question.pinned.as_ref().map(|state| self.variant("pinned", state)).transpose()?,
        );
        Ok((all, tried))
    }

    fn answer(&self, runner: &Runner<'_>, question: &Question) -> Result<Answer, Error> {
        let (variants, tried) = self.variants(question)?;
        // Its message then reads as that of `run`.
        runner.admit(
            &[self.variant(BASELINE, &question.state)?],
            Some(ShownReplication::Number(1)),
        )?;
        runner.admit(&variants, Some(ShownReplication::Number(1)))?;
        let zoom = question.zoom.as_ref().map(|ends| zoom(ends, &variants[tried])).transpose()?;
        let of = variants.iter().map(|own| own.plan.replications).max().unwrap_or(1);
        let done = question.replications.clamp(1, of);
        let glimpse = question.glimpse.filter(|_| zoom.is_none());
        let results = match glimpse {
            Some(share) => self.glimpse(runner, question, share)?,
            None => experiment::results(&variants, self.run(runner, &variants, "", done)?),
        };
        let own = Some(variants[tried].headline.clone()).filter(|own| !own.is_empty());
        let results = ResultSet { headline: own.unwrap_or(results.headline), ..results };
        let timed = zoom.map(|zoom| self.zoomed(runner, question, zoom)).transpose()?;
        let view = View {
            // Like a zoom, a glimpse must state no finding of the whole run.
            from_s: zoom.map(|[from, _]| from.as_secs()).or(glimpse.and(Some(0.0))),
            to_s: zoom.map(|[_, to]| to.as_secs()),
            size: if question.is_narrow { Size::Phone } else { Size::Slide },
            theme: if question.is_dark { Theme::Dark } else { Theme::Light },
            is_interactive: true,
        };
        let ([document, design], plan) = (self.documents(&question.state)?, &variants[tried].plan);
        let unmoved =
            if self.setup.varied.is_empty() { None } else { design.with(BASELINE, &[]).ok() };
        let moved = question.state.values.iter().map(|(path, _)| path.as_str());
        let mut csv = Vec::new();
        tables::SUMMARY.write(&results, &mut csv).map_err(|why| why.to_string())?;
        Ok(Answer {
            done,
            of,
            title: plan.title.clone(),
            description: plan.description.clone(),
            variants: [BASELINE]
                .into_iter()
                .chain(document.variant_names())
                .map(str::to_owned)
                .collect(),
            sliders: sliders::sliders(&design, unmoved.as_ref(), &self.setup.varied, moved),
            picture: picture(
                (&results, tried),
                timed.as_ref().or(glimpse.and(Some(&results))),
                &view,
                question.charts.as_deref(),
            )?,
            measured_s: [plan.warmup, plan.duration].map(Span::as_secs),
            toml: export::as_written(&variants[tried..=tried]),
            csv: String::from_utf8_lossy(&csv).into_owned(),
        })
    }

    /// Of their first so many replications, with what was run before.
    fn run(
        &self,
        runner: &Runner<'_>,
        variants: &[Variant],
        part: &str,
        most: u32,
    ) -> Result<Vec<VariantResults>, Error> {
        let runs = || self.runs.lock().unwrap_or_else(PoisonError::into_inner);
        let keys: Vec<String> =
            variants.iter().map(|own| format!("{part}{}", own.written)).collect();
        let recall = |(own, key): (&Variant, &String)| match runs().get(key) {
            Some(found) => VariantResults { name: own.name.clone(), ..found.clone() },
            None => empty_results(own),
        };
        let mut found: Vec<VariantResults> = variants.iter().zip(&keys).map(recall).collect();
        runner.extend(variants, &mut found, most)?;
        for (key, own) in keys.into_iter().zip(&mut found) {
            let mut runs = runs();
            runs.shift_remove(&key);
            runs.insert(key, own.clone());
            let forgotten = runs.len().saturating_sub(REMEMBERED);
            runs.drain(..forgotten);
            own.replications.truncate(most as usize);
        }
        Ok(found)
    }

    /// Only its charts over time say anything. The other designs have mostly been run already.
    fn glimpse(
        &self,
        runner: &Runner<'_>,
        question: &Question,
        share: f64,
    ) -> Result<ResultSet, Error> {
        let (mut variants, tried) = self.variants(question)?;
        let plan = &mut variants[tried].plan;
        let length = (plan.duration - plan.warmup).scaled(share.clamp(0.01, 1.0));
        plan.duration = plan.duration.min(plan.warmup + length.max(plan.resolution));
        let mut found = Vec::new();
        for (at, own) in variants.chunks(1).enumerate() {
            let part =
                if at == tried { format!("..{}", own[0].plan.duration) } else { String::new() };
            found.extend(self.run(runner, own, &part, 1)?);
        }
        Ok(experiment::results(&variants, found))
    }

    /// The first replication again, measured only in this stretch and in finer steps. Neither a
    /// warm-up nor an earlier end changes what happens.
    fn zoomed(
        &self,
        runner: &Runner<'_>,
        question: &Question,
        [from, to]: [Span; 2],
    ) -> Result<ResultSet, Error> {
        let (mut variants, _) = self.variants(question)?;
        for Variant { plan, .. } in
            variants.iter_mut().filter(|own| own.plan.warmup < to && from < own.plan.duration)
        {
            plan.resolution = (to - from).scaled(1.0 / ZOOM_STEPS).next_round();
            // The second before it belongs to its first peaks.
            (plan.warmup, plan.duration) = (
                plan.warmup.max(from - from.min(Span::SECOND).min(to - from)),
                plan.duration.min(to),
            );
        }
        Ok(experiment::results(
            &variants,
            self.run(runner, &variants, &format!("{from}..{to}"), 1)?,
        ))
    }
}

/// Within what is measured.
fn zoom([from, to]: &[String; 2], Variant { plan, .. }: &Variant) -> Result<[Span; 2], Error> {
    let read = |text: &String| {
        text.parse::<Span>().map_err(|why| Error::new(format!("zoom: {}: {why}", quoted(text))))
    };
    let (from, to) = (read(from)?.max(plan.warmup), read(to)?.min(plan.duration));
    if from + Span::millis(1) > to {
        let cause =
            format!("zoom: choose at least 1ms between {} and {}", plan.warmup, plan.duration);
        return Err(Error::new(cause));
    }
    Ok([from, to])
}

fn mistake(error: &Error, file: &Path) -> Reply {
    Reply::Mistake { message: error.to_string(), line: error.line_in(file) }
}

fn encode(reply: &Reply) -> Vec<u8> {
    serde_json::to_vec(reply).unwrap_or_default()
}

/// For a saved page's worker, and not part of the library's promise. Its first message is the
/// setup, and gets an empty reply. Each later one is a question.
pub fn answer_page(message: &[u8]) -> Vec<u8> {
    static EXPLORER: OnceLock<Explorer> = OnceLock::new();
    let unread = |why: serde_json::Error| {
        Error::new(format!("the page sent a message that cannot be read: {why}"))
    };
    let reply = || match EXPLORER.get() {
        Some(own) => Ok(own.reply(
            &Runner::silent(Limits::default()),
            &serde_json::from_slice(message).map_err(unread)?,
        )),
        None => {
            _ = EXPLORER.set(Explorer::new(
                serde_json::from_slice(message).map_err(unread)?,
                Limits::default(),
            )?);
            Ok(Vec::new())
        }
    };
    reply().unwrap_or_else(|error| encode(&mistake(&error, Path::new(""))))
}
