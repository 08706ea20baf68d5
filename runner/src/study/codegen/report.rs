//! The study's results: tables of advice, and the files of a sweep, which begin with the same tables.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use wavesim_report::Table;
use wavesim_report::units::time;
use wavesim_views::Figures;
use wavesim_views::sweep::{EXPLAIN_HINT, Experiment, Introduction, Point};

use super::advice::{self, Advice};
use super::search::Search;
use super::settings::{Settings, quoted};
use super::variant::Variant;
use crate::sweep::job::Job;
use crate::sweep::results;

/// The conclusions of a study, for the terminal.
pub struct Report {
    /// The best choices, why stock is behind them, the compiler's refusals and the variants that were set aside,
    /// each under a heading.
    pub tables: Vec<(String, Table)>,
    /// Sentences that follow the tables.
    pub notes: Vec<String>,
    /// Why there is no advice, for each GPU and compiler that has none.
    pub failures: Vec<String>,
}

/// What the JSON file has beyond a sweep's.
#[derive(Serialize)]
struct Conclusions<'a> {
    best: &'a [Advice<'a>],
}

/// Writes the study's files to the folder `out`.
pub fn write(out: &Path, settings: &Settings, searches: &[Search]) -> Result<Report> {
    let advice: Vec<_> = searches.iter().map(advice::of).collect();
    let tables: Vec<_> =
        searches.iter().zip(&advice).flat_map(|(search, advice)| tables(search, advice)).collect();
    let mut notes = notes(settings, searches)?;

    let (experiments, jobs) = experiments(&std::path::absolute(out)?, searches);
    let title = format!("The best switches for {}", settings.files.join(" "));
    let introduction = Introduction { title: &title, about: &notes.join("\n\n"), tables: &tables };
    let best = &advice.into_iter().flatten().collect_vec();
    results::write(out, &introduction, &experiments, &jobs, Conclusions { best })?;

    // The page adds this hint itself.
    notes.extend(experiments.iter().any(Experiment::needs_replays).then(|| EXPLAIN_HINT.into()));
    Ok(Report { tables, notes, failures: searches.iter().filter_map(Search::failure).collect() })
}

fn tables(search: &Search, advice: &[Advice]) -> Vec<(String, Table)> {
    let mut best = Table::new(["kernel", "stock", "best", "gain", "choice", "flags"]);
    let mut reasons = Table::new(["kernel", "why"]);
    let mut remarks = Table::new(["kernel", "remark"]);
    for Advice { kernel, variant, flags, stock_ns, best_ns, gain, estimated, remark, why, .. } in advice {
        let name = kernel.as_deref().unwrap_or("the whole program");
        let [stock, least] =
            [stock_ns, best_ns].map(|&ns| format!("{}{}", if *estimated { "~" } else { "" }, time(ns)));
        best.row([name.into(), stock, least, format!("{gain:.2}x"), variant.clone(), flags.to_string()]);
        if let Some(why) = why {
            reasons.row([name.into(), why.clone()]);
        }
        if let Some(remark) = remark {
            remarks.row([name.into(), remark.clone()]);
        }
    }
    let mut aside = Table::new(["variant", "why"]);
    for variant in search.shown() {
        if let Err(why) = &variant.outcome {
            aside.row([variant.choice.name(search.effects), why.clone()]);
        }
    }
    let all = [
        ("Best", best),
        ("Why stock is behind", reasons),
        ("What the compiler ruled out", remarks),
        ("Set aside", aside),
    ];
    let filled = all.into_iter().filter(|(_, table)| table.rows().len() > 1);
    filled.map(|(heading, table)| (format!("{heading} on {}", search.name()), table)).collect()
}

fn notes(settings: &Settings, searches: &[Search]) -> Result<Vec<String>> {
    let Some(working) = searches.iter().find(|it| it.stock().outcome.is_ok()) else { return Ok(Vec::new()) };
    let common = format!("-O2 {}", quoted(&settings.flags)?);
    let mut notes = vec![
        format!(
            "Add the flags to `{}`, which every build had. They apply to all the kernels of a file.",
            common.trim()
        ),
        settings.agreement.describe(),
    ];
    if !settings.agreement.has_output(&working.stock().job)? {
        notes.push(
            "The program printed nothing to compare, so only its exit status vouches for its results.".into(),
        );
    }
    if searches.iter().flat_map(|it| &it.variants).any(|it| it.disagrees) {
        notes.push(
            "If a difference is harmless, run the study again with `--tolerance`, `--absolute-tolerance` or `--ignore`. \
             It keeps the runs that are done."
                .into(),
        );
    }
    Ok(notes)
}

/// Two experiments for the page, of the whole program's variants and of each kernel's shapes, and the job of each
/// point.
fn experiments<'a>(root: &Path, searches: &'a [Search]) -> ([Experiment; 2], Vec<&'a Job>) {
    let (mut of_program, mut of_kernels) = (Vec::new(), Vec::new());
    for search in searches {
        let point = |kernel: &str, name: &str, variant: &'a Variant, outcome: Result<Figures, String>| {
            let values = [&search.gpu, &search.compiler, kernel, name, &variant.switches].map(String::from);
            let names = ["gpu", "compiler", "kernel", "variant", "flags"].map(String::from);
            let axes = names.into_iter().zip(values).collect();
            (Point { axes, page: variant.job.page(root), outcome }, &variant.job)
        };
        for variant in search.shown() {
            of_program.push(point(
                "",
                &variant.choice.name(search.effects),
                variant,
                variant.outcome.clone(),
            ));
        }
        for stock in &search.stock().kernels {
            let place = stock.name_among(&search.stock().kernels);
            for (variant, kernel) in advice::shapes(search, stock) {
                of_kernels.push(point(
                    &place,
                    &kernel.shape_name(variant.choice),
                    variant,
                    Ok(kernel.figures.clone()),
                ));
            }
        }
    }
    let jobs = of_program.iter().chain(&of_kernels).map(|&(_, job)| job).collect();
    let experiment = |title: &str, about: &str, points: Vec<(Point, &Job)>| Experiment {
        title: title.into(),
        about: about.into(),
        group_by: ["gpu", "compiler", "kernel"].map(String::from).into(),
        unlabelled: vec!["flags".into()],
        points: points.into_iter().map(|(point, _)| point).collect(),
        ..Experiment::default()
    };
    let experiments = [
        experiment(
            "The whole program",
            "Each variant's name leads to its own page, with the cost of each line. Modes and grids here are those of its \
             longest kernel, which may differ between variants; each kernel has its own table further down.",
            of_program,
        ),
        experiment("Each kernel", "A kernel is listed only under the variants that change it.", of_kernels),
    ];
    (experiments, jobs)
}
