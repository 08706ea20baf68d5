//! Code objects loaded onto a device.

use std::sync::Arc;

use wavesim_isa::cdna::{self, Decoded, Target};
use wavesim_isa::program::Entry;
use wavesim_loader::Location;
use wavesim_loader::amdgpu::{self, CodeObject, Header};
use wavesim_report::{Finding, FindingKind};

use crate::exec::Code;
use crate::memory::{Memory, Purpose};
use crate::{Device, Gpu, Outcome};

struct Image {
    object: CodeObject,
    target: Target,
    base: u64,
    code: Code,
    memory: Arc<Memory>,
}

impl Drop for Image {
    fn drop(&mut self) {
        // It is gone already only if the program freed an address that it never allocated.
        self.memory.free(self.base).ok();
    }
}

/// A loaded code object. It stays loaded while it, or any of its kernels, is alive.
#[derive(Clone)]
pub struct Module(Arc<Image>);

/// A global variable of a [`Module`].
#[derive(Clone, Copy, Debug)]
pub struct Variable<'a> {
    /// Its linkage name.
    pub name: &'a str,
    /// Where it is in device memory.
    pub address: u64,
    /// Its size in bytes.
    pub size: u64,
}

impl Module {
    pub(crate) fn load(device: &Device, bytes: &[u8]) -> Outcome<Self> {
        let invalid =
            |error: &dyn std::error::Error| Finding::new(FindingKind::InvalidCodeObject, error.to_string());
        let object = CodeObject::parse(bytes).map_err(|error| invalid(&error))?;
        let memory = Arc::clone(device.memory());
        let target = device.gpu().accepts(&object.header, memory.is_unified())?;
        let base = device.allocate_for(object.size, Purpose::Module).map_err(|error| invalid(&error))?;
        let mut written = Ok(());
        object.load(base, |address, bytes| {
            if written.is_ok() && !bytes.is_empty() {
                written = memory.write(address, bytes);
            }
        });

        // The accumulation registers go after the ordinary ones of whichever kernel has most.
        let ordinary = object.kernels.iter().map(|kernel| kernel.descriptor.ordinary_registers()).max();
        let pieces = object.code().map(|(address, code)| (base + address, code));
        let code = Code::new(cdna::lower(target, pieces, ordinary.unwrap_or(0)));
        let module = Self(Arc::new(Image { object, target, base, code, memory }));
        written.map_err(|error| invalid(&error))?;
        Ok(module)
    }

    /// Its kernels.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel> {
        (0..self.0.object.kernels.len()).map(|index| Kernel { image: Arc::clone(&self.0), index })
    }

    /// The kernel of that name.
    pub fn kernel(&self, name: &str) -> Option<Kernel> {
        self.kernels().find(|kernel| kernel.info().name == name)
    }

    /// The variables that it exports.
    pub fn variables(&self) -> impl Iterator<Item = Variable<'_>> {
        let variables = self.0.object.variables.iter();
        variables.map(|symbol| Variable {
            name: &symbol.name,
            address: self.0.base + symbol.address,
            size: symbol.size,
        })
    }
}

impl Gpu {
    /// The instruction set of a code object that this GPU can run, with or without unified memory.
    pub fn accepts(&self, header: &Header, is_unified: bool) -> Outcome<Target> {
        match (header.target().filter(|target| target.name() == self.target), header.xnack) {
            (None, _) => Err(Box::new(self.wrong_gpu(&[&header.processor]))),
            (Some(_), Some(needed)) if needed != is_unified => {
                let (feature, fix) =
                    if needed { ("xnack+", "set HSA_XNACK=1") } else { ("xnack-", "unset HSA_XNACK") };
                let message = format!("the program was built for {}:{feature}", header.processor);
                Err(Box::new(
                    Finding::new(FindingKind::WrongGpu, message).with_note(format!("{fix} to run it")),
                ))
            }
            (Some(target), _) => Ok(target),
        }
    }

    /// The finding for a program that was built only for these other processors.
    pub fn wrong_gpu(&self, processors: &[&str]) -> Finding {
        let fitting = Self::built_in().into_iter().filter(|gpu| processors.contains(&&gpu.target[..]));
        let options: Vec<_> = fitting.map(|gpu| format!("--gpu {}", gpu.name)).collect();
        let rebuild = format!("build it with `wavesim cc --gpu {}`", self.name);
        let message = format!(
            "the program was built for {}, but {} is {}",
            processors.join(" and "),
            self.name,
            self.target
        );
        Finding::new(FindingKind::WrongGpu, message).with_note(match options.is_empty() {
            true => format!("no simulated GPU runs that; {rebuild}"),
            false => format!("run it with {}, or {rebuild}", options.join(" or ")),
        })
    }
}

/// A kernel of a [`Module`].
#[derive(Clone)]
pub struct Kernel {
    image: Arc<Image>,
    index: usize,
}

impl Kernel {
    /// What its code object says of it.
    pub fn info(&self) -> &amdgpu::Kernel {
        &self.image.object.kernels[self.index]
    }

    /// The address of its descriptor, by which dispatch packets name it.
    pub fn handle(&self) -> u64 {
        self.image.base + self.info().descriptor_address
    }

    pub(crate) fn code(&self) -> &Code {
        &self.image.code
    }

    pub(crate) fn entry(&self) -> Entry {
        self.info().descriptor.entry(self.image.target, self.image.base + self.info().entry)
    }

    /// Its source file and line, as far as they are known.
    pub(crate) fn source(&self) -> (Option<String>, Option<u32>) {
        match self.info().location(&self.image.object) {
            Some(Location { file, line }) => (Some(file), Some(line)),
            None => (None, self.info().region.as_ref().map(|region| region.line)),
        }
    }

    /// Puts a finding in this kernel, at its directive.
    pub(crate) fn place(&self, finding: Finding) -> Box<Finding> {
        let (file, line) = self.source();
        Box::new(Finding {
            kernel: Some(self.info().name.clone()),
            line: file.as_ref().and(line),
            file,
            ..finding
        })
    }

    /// The source line of the instruction at a device address.
    pub(crate) fn location(&self, address: u64) -> Option<Location> {
        let (object, address) = (&self.image.object, address - self.image.base);
        // The compiler gives no line to some instructions. The nearest one before that has a line is close.
        let first = object.function_at(address).map_or(address, |function| function.address);
        let mut nearby = (first.max(address.saturating_sub(256))..=address).rev().step_by(4);
        nearby.find_map(|address| object.source.locate(address))
    }

    /// Describes the instruction at a device address.
    pub(crate) fn instruction(&self, address: u64) -> Listing<'_> {
        let (object, address) = (&self.image.object, address - self.image.base);
        let text = Decoded::new(self.image.target, object.code_at(address, 8)).to_string();
        Listing { address, text, function: object.function_at(address).map(|function| &function.name[..]) }
    }
}

/// An instruction as a person would look it up.
pub(crate) struct Listing<'a> {
    /// In the code object.
    pub address: u64,
    pub text: String,
    pub function: Option<&'a str>,
}
