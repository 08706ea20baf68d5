//! `wavesim inspect`.

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use wavesim_isa::cdna::{self, Target};
use wavesim_loader::amdgpu::{CodeObject, Symbol};
use wavesim_loader::host::Binary;
use wavesim_report::Table;

#[derive(clap::Args)]
pub struct Arguments {
    /// An executable, a shared library, or a bare code object
    file: PathBuf,
    /// List the kernels without disassembling them
    #[arg(long)]
    list: bool,
    /// Show only the kernels and functions whose names contain this
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    kernel: String,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let name = arguments.file.display();
    let bytes = std::fs::read(&arguments.file).with_context(|| format!("cannot read {name}"))?;
    let images =
        Binary::parse(&bytes).and_then(|binary| binary.images()).with_context(|| name.to_string())?;
    ensure!(!images.is_empty(), "{name} holds no device code; build it with `wavesim cc`");
    let (mut out, mut matched) = (BufWriter::new(stdout().lock()), arguments.kernel.is_empty());
    for image in images {
        if !image.is_amdgpu() || image.is_bitcode() {
            let kind = if image.is_bitcode() { "LLVM bitcode, not linked yet" } else { "not AMDGPU code" };
            writeln!(out, "{} {}: {kind}", image.triple, image.processor)?;
            continue;
        }
        let object = CodeObject::parse(image.bytes).with_context(|| name.to_string())?;
        list(&mut out, &object, &arguments.kernel)?;
        for function in object.functions.iter().filter(|function| function.name.contains(&arguments.kernel)) {
            matched = true;
            if let (Some(target), false) = (object.header.target(), arguments.list) {
                disassemble(&mut out, &object, target, function)?;
            }
        }
    }
    out.flush()?;
    ensure!(matched, "no kernel or function in {name} has `{}` in its name", arguments.kernel);
    Ok(ExitCode::SUCCESS)
}

fn list(out: &mut impl Write, object: &CodeObject, wanted: &str) -> Result<()> {
    let header = &object.header;
    let remark = if header.target().is_none() { ", which no simulated GPU runs" } else { "" };
    writeln!(out, "{} code object, version {}{remark}", header.processor, header.version)?;
    let mut table =
        Table::new(["kernel", "source", "VGPRs", "SGPRs", "LDS bytes", "stack bytes", "most threads"]);
    for kernel in object.kernels.iter().filter(|kernel| kernel.name.contains(wanted)) {
        let descriptor = &kernel.descriptor;
        table.row([
            kernel.name.clone(),
            kernel.location(object).map_or("-".into(), |at| format!("{}:{}", at.file, at.line)),
            descriptor.vector_registers().to_string(),
            descriptor.scalar_registers().to_string(),
            descriptor.lds_bytes.to_string(),
            format!("{}{}", descriptor.stack_bytes, if descriptor.has_dynamic_stack() { "+" } else { "" }),
            kernel.most_threads.to_string(),
        ]);
    }
    Ok(write!(out, "{table}")?)
}

fn disassemble(out: &mut impl Write, object: &CodeObject, target: Target, function: &Symbol) -> Result<()> {
    writeln!(out, "\n{}:", function.name)?;
    let mut shown = None;
    for (address, instruction) in cdna::decode(target, function.address, object.code_of(function)) {
        if let Some(location) =
            object.source.locate(address).filter(|location| Some(location) != shown.as_ref())
        {
            writeln!(out, "; {}:{}", location.file, location.line)?;
            shown = Some(location);
        }
        let destination =
            instruction.branch_target(address).map_or(String::new(), |to| format!("  ; to {to:#x}"));
        writeln!(out, "  {address:#8x}  {instruction}{destination}")?;
    }
    Ok(())
}
