//! The best choice for each kernel, and for the whole program.

use itertools::Itertools;
use serde::Serialize;
use wavesim_toolchain::remark::Refusals;
use wavesim_views::{Measure, Reasons, SIGNIFICANT_RATIO};

use super::search::Search;
use super::variant::{Kernel, Variant};

#[derive(Serialize)]
pub struct Advice<'a> {
    pub gpu: &'a str,
    pub compiler: &'a str,
    /// The kernel's place in the source, or `None` in the advice for the whole program.
    pub kernel: Option<String>,
    pub variant: String,
    /// What to add to the user's flags.
    pub flags: &'a str,
    pub stock_ns: u64,
    pub best_ns: u64,
    /// Stock's time divided by the best variant's.
    pub gain: f64,
    /// Whether either time includes estimates.
    pub estimated: bool,
    /// What kept the kernel from a shape, or its `simd` loops from lanes.
    pub remark: Option<String>,
    /// Why the stock kernel is behind the best, if it is.
    pub why: Option<String>,
}

/// The advice for each kernel, and then for the whole program. There is none if the search failed.
pub fn of(search: &Search) -> Vec<Advice<'_>> {
    if search.failure().is_some() {
        return Vec::new();
    }
    let kernels = &search.stock().kernels;
    let for_kernel = |stock: &Kernel| {
        let shapes = shapes(search, stock);
        let times = shapes.iter().map(|&(variant, kernel)| (variant, kernel.time()));
        let (best, advice) = choose(search, stock.time(), times);
        let remark = remark(search, stock, best);
        let kernel = best.kernel(&stock.region).unwrap_or(stock);
        let variant = kernel.shape_name(best.choice);
        let reasons = || Reasons::new(&stock.figures, &kernel.figures, Measure::Kernels).line();
        let why = (advice.gain >= SIGNIFICANT_RATIO).then(reasons);
        Advice { kernel: Some(stock.name_among(kernels)), variant, remark, why, ..advice }
    };
    let times = search.shown().filter_map(|variant| Some((variant, variant.time()?)));
    let (_, for_program) = choose(search, search.stock().time().unwrap_or(0), times);
    kernels.iter().map(for_kernel).chain([for_program]).collect()
}

/// Each shape that a kernel took, starting with stock's, and the first usable variant that gave it that shape. Later
/// variants with the same shape only add switches that are for other kernels.
pub fn shapes<'a>(search: &'a Search, stock: &Kernel) -> Vec<(&'a Variant, &'a Kernel)> {
    let mut shapes: Vec<(&Variant, &Kernel)> = Vec::new();
    for variant in search.variants.iter().filter(|it| it.outcome.is_ok()) {
        let Some(kernel) = variant.kernel(&stock.region) else { continue };
        if shapes.iter().all(|(earlier, it)| it.shape(earlier.choice) != kernel.shape(variant.choice)) {
            shapes.push((variant, kernel));
        }
    }
    shapes
}

/// The quickest variant and the advice to use it, or stock if no variant is clearly quicker.
fn choose<'a>(
    search: &'a Search,
    stock_ns: u64,
    times: impl Iterator<Item = (&'a Variant, u64)>,
) -> (&'a Variant, Advice<'a>) {
    let gain = |time: u64| stock_ns as f64 / time.max(1) as f64;
    let quickest = times.min_by_key(|&(_, time)| time).filter(|&(_, time)| gain(time) >= SIGNIFICANT_RATIO);
    let (best, best_ns) = quickest.unwrap_or((search.stock(), stock_ns));
    let advice = Advice {
        gpu: &search.gpu,
        compiler: &search.compiler,
        kernel: None,
        variant: best.choice.name(search.effects),
        flags: &best.switches,
        stock_ns,
        best_ns,
        gain: gain(best_ns),
        estimated: [search.stock(), best]
            .iter()
            .flat_map(|it| &it.outcome)
            .any(|it| it.estimated_launches > 0),
        remark: None,
        why: None,
    };
    (best, advice)
}

/// What the plugin refused to do for a kernel, and why. A refusal that the `best` variant overcame is left out.
fn remark(search: &Search, stock: &Kernel, best: &Variant) -> Option<String> {
    let [shape, lanes] = [search.target_fast(), search.lanes_probe()].map(|variant| {
        let remark = variant.and_then(|it| it.kernel(&stock.region)?.main().remark.as_deref());
        Refusals::of(remark.unwrap_or_default())
    });
    let is_reshaped = best
        .kernel(&stock.region)
        .is_some_and(|it| it.figures.execution_mode != stock.figures.execution_mode);
    let kept_stock = shape.kept_stock.filter(|_| !is_reshaped);
    Some(kept_stock.into_iter().chain(shape.others).chain(lanes.others).join("; "))
        .filter(|it| !it.is_empty())
}
