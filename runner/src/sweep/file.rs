//! The TOML file of a sweep.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use toml::Value;
use wavesim_report::Mode;
use wavesim_sim::gpu::{read_text, read_toml};
use wavesim_views::Measure;

/// The version of the format. Adding a key does not change it.
const VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sweep {
    /// By default, the name of the sweep's file.
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub about: String,
    #[serde(default)]
    pub sources: Programs,
    #[serde(default)]
    pub gpus: Values,
    #[serde(default)]
    pub compilers: Values,
    /// The compilers that are left out where they are not installed.
    #[serde(default)]
    pub optional: Values,
    #[serde(default)]
    pub flags: Values,
    #[serde(default)]
    pub arguments: Values,
    #[serde(default)]
    pub env: Axes,
    #[serde(default)]
    pub set: Axes,
    #[serde(default, rename = "variant")]
    pub variants: Vec<Variant>,
    #[serde(default)]
    pub mode: Mode,
    pub measure: Option<Measure>,
    pub group_by: Option<Values>,
    #[serde(default)]
    pub time_kernels: Values,
    pub sample: Option<NonZero<u64>>,
    #[serde(default = "timeout")]
    pub timeout: NonZero<u32>,
    #[serde(default)]
    pub pages: bool,
    /// Whether to replay launches to find what limits them. If absent, the command decides.
    pub explain: Option<bool>,
    /// The folder in which the sweep's relative paths start.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Whether the points' outputs are to be compared. Each output is then kept whole, and all programs read the same
    /// times from their clocks.
    #[serde(skip)]
    pub compares_output: bool,
}

/// One named value of the axis `variant`. Its flags, arguments, variables and settings are added to the point's own.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub name: String,
    /// If there are any, the sources to build in place of the sweep's.
    #[serde(default)]
    pub sources: Values,
    /// If there are any, the only compilers that the variant is for.
    #[serde(default)]
    pub compilers: Values,
    #[serde(default)]
    pub flags: String,
    #[serde(default)]
    pub arguments: String,
    #[serde(default)]
    pub env: Axes,
    #[serde(default)]
    pub set: Axes,
}

fn timeout() -> NonZero<u32> {
    const { NonZero::new(3600).unwrap() }
}

impl Sweep {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut sweep = Self::parse(&text).with_context(|| format!("in {}", path.display()))?;
        sweep.folder = std::path::absolute(path)?.parent().unwrap_or(path).canonicalize()?;
        if sweep.title.is_empty() {
            sweep.title = path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        Ok(sweep)
    }

    /// A sweep whose every key has its default, and whose paths start in the current folder.
    pub fn in_current_folder() -> Result<Self> {
        Ok(Self { folder: std::env::current_dir()?, ..Self::parse("")? })
    }

    fn parse(text: &str) -> Result<Self> {
        let sweep: Self = read_toml(text, VERSION).map_err(|cause| anyhow!(cause))?;
        let needs_time = sweep.measure.is_some_and(|it| it != Measure::Instructions)
            || sweep.explain == Some(true)
            || sweep.sample.is_some()
            || !sweep.time_kernels.0.is_empty();
        ensure!(
            sweep.mode == Mode::Timed || !needs_time,
            "functional mode has no times for `measure`, `explain`, `sample` or `time_kernels`"
        );
        ensure!(sweep.time_kernels.0.iter().all(|name| !name.is_empty()), "`time_kernels` has an empty name");
        for (index, Variant { name, env, set, .. }) in sweep.variants.iter().enumerate() {
            ensure!(
                sweep.variants[..index].iter().all(|it| it.name != *name),
                "two variants are called `{name}`"
            );
            for (key, values) in env.0.iter().chain(&set.0) {
                ensure!(values.len() == 1, "`{key}` may have only one value in the variant `{name}`");
            }
        }
        for (name, _) in sweep.variants.iter().flat_map(|it| &it.env.0).chain(&sweep.env.0) {
            ensure!(
                !name.is_empty() && !name.contains(['=', '\0']),
                "`{name}` cannot be the name of a variable"
            );
        }
        Ok(sweep)
    }
}

/// One value or a list of them, as text.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Values(pub Vec<String>);

impl TryFrom<Value> for Values {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let texts = items(value)?.into_iter().map(|item| match item {
            Value::String(text) => Ok(text),
            Value::Array(_) | Value::Table(_) => Err(format!("expected a string or a number, not {item}")),
            other => Ok(other.to_string()),
        });
        let texts: Vec<_> = texts.collect::<Result<_, _>>()?;
        match texts.iter().enumerate().find(|&(index, text)| texts[..index].contains(text)) {
            Some((_, text)) => Err(format!("`{text}` is listed twice")),
            None => Ok(Self(texts)),
        }
    }
}

fn items(value: Value) -> Result<Vec<Value>, String> {
    match value {
        Value::Array(items) if items.is_empty() => Err("an empty list leaves nothing to run".into()),
        Value::Array(items) => Ok(items),
        one => Ok(vec![one]),
    }
}

/// Each program is a file, or a list of files.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct Programs(pub Vec<Values>);

impl TryFrom<Value> for Programs {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        items(value)?.into_iter().map(Values::try_from).collect::<Result<_, _>>().map(Self)
    }
}

/// Keys and their values. TOML reads a dotted key as a table within the table.
#[derive(Default, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct Axes(pub Vec<(String, Vec<String>)>);

impl TryFrom<toml::Table> for Axes {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        let mut axes = Vec::new();
        for (key, value) in table {
            match value {
                Value::Table(inner) => axes.extend(
                    Self::try_from(inner)?.0.into_iter().map(|(rest, it)| (format!("{key}.{rest}"), it)),
                ),
                _ => axes.push((
                    key.clone(),
                    Values::try_from(value).map_err(|cause| format!("`{key}`: {cause}"))?.0,
                )),
            }
        }
        Ok(Self(axes))
    }
}
