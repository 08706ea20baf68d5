//! Host executables and libraries: the device images inside them, and the libraries that they need.

use std::path::{Path, PathBuf};

use goblin::elf::Elf;

use crate::{Error, amdgpu, slice};

/// Device code inside a host binary.
pub struct Image<'a> {
    /// The target triple, such as `amdgcn-amd-amdhsa`.
    pub triple: &'a str,
    /// The processor that the container names; empty if it names none.
    pub processor: &'a str,
    /// The code object, perhaps with other bytes after it.
    pub bytes: &'a [u8],
}

impl Image<'_> {
    /// Whether the image is for an AMD GPU.
    pub fn is_amdgpu(&self) -> bool {
        self.triple.starts_with("amdgcn")
    }

    /// Whether it is LLVM bitcode, as in an object file, rather than machine code.
    pub fn is_bitcode(&self) -> bool {
        self.bytes.starts_with(b"BC\xc0\xde")
    }
}

/// An ELF file that is, or may contain, device code.
pub struct Binary<'a> {
    bytes: &'a [u8],
    /// Absent for a bare code object.
    host: Option<Elf<'a>>,
}

impl<'a> Binary<'a> {
    /// Reads a host binary or a bare code object.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let parse_host = || Elf::parse(bytes).map_err(|_| Error::WrongKind("an ELF binary or a code object"));
        Ok(Self { bytes, host: (!amdgpu::is_code_object(bytes)).then(parse_host).transpose()? })
    }

    /// Its device images, for any vendor.
    pub fn images(&self) -> Result<Vec<Image<'a>>, Error> {
        let bare = |bytes| Image { triple: "amdgcn-amd-amdhsa", processor: "", bytes };
        let Some(elf) = &self.host else { return Ok(vec![bare(self.bytes)]) };
        let named = |wanted: &[&str]| {
            let mut sections = elf.section_headers.iter();
            let section = sections
                .find(|it| elf.shdr_strtab.get_at(it.sh_name).is_some_and(|it| wanted.contains(&it)))?;
            slice(self.bytes, section.sh_offset, section.sh_size)
        };
        if let Some(section) = named(&[".llvm.offloading"]) {
            return containers(section)
                .ok_or_else(|| Error::Damaged("its offload container is cut short".into()));
        }
        // Other toolchains embed code objects whole, among the read-only data.
        let data = named(&[".hip_fatbin"]).or_else(|| named(&[".rodata"])).unwrap_or_default();
        Ok((0..data.len())
            .map(|at| &data[at..])
            .filter(|rest| amdgpu::is_code_object(rest))
            .map(bare)
            .collect())
    }

    /// The names of the shared libraries that it needs.
    pub fn needed_libraries(&self) -> &[&'a str] {
        self.host.as_ref().map_or(&[], |elf| &elf.libraries)
    }

    /// The folders that it names for finding them, given the folder that it is in.
    pub fn run_paths(&self, origin: &Path) -> Vec<PathBuf> {
        let lists = self.host.iter().flat_map(|elf| elf.runpaths.iter().chain(&elf.rpaths));
        let origin = origin.to_string_lossy();
        let expand = |path: &str| path.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into();
        lists.flat_map(|list| list.split(':')).map(expand).collect()
    }
}

/// Walks LLVM's offload containers, which lie one after another with padding between.
fn containers(mut section: &[u8]) -> Option<Vec<Image<'_>>> {
    const MAGIC: [u8; 4] = [0x10, 0xff, 0x10, 0xad];
    const ENTRY_SIZE: u64 = 40;
    let mut images = Vec::new();
    while let Some(start) = section.windows(4).position(|window| window == MAGIC) {
        let container = &section[start..];
        let number = |at: u64| Some(u64::from_le_bytes(slice(container, at, 8)?.try_into().ok()?));
        let string = |at: u64| {
            let text = container.get(usize::try_from(number(at)?).ok()?..)?;
            std::str::from_utf8(text.split(|&byte| byte == 0).next()?).ok()
        };
        // Version 1 has one entry and records its size; later versions record how many there are.
        let entries = if number(0)? >> 32 == 1 { 1 } else { number(24)? };
        for index in 0..entries {
            let entry = number(16)?.checked_add(index * ENTRY_SIZE)?;
            slice(container, entry, ENTRY_SIZE)?;
            let (strings, count) = (number(entry + 8)?, number(entry + 16)?);
            slice(container, strings, count.checked_mul(16)?)?;
            let value = |key| (0..count).map(|it| strings + 16 * it).find(|&at| string(at) == Some(key));
            let [triple, processor] = ["triple", "arch"].map(|key| value(key).and_then(|at| string(at + 8)));
            let bytes = slice(container, number(entry + 24)?, number(entry + 32)?)?;
            images.push(Image {
                triple: triple.unwrap_or_default(),
                processor: processor.unwrap_or_default(),
                bytes,
            });
        }
        section = container.get(usize::try_from(number(8)?).ok()?.max(MAGIC.len())..)?;
    }
    Some(images)
}
