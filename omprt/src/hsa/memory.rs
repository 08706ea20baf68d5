//! Copies, pinning, and questions about pointers.

use wavesim_report::{Finding, FindingKind};
use wavesim_sim::memory::Owner;

use super::abi::{Data, In, Info, Out};
use super::pool::Kind;
use super::{Error, Result, Runtime, agent};

/// `hsa_amd_pointer_info_t`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct PointerInfo {
    size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    bytes: u64,
    user_data: u64,
    owner: u64,
    flags: u32,
    padding: u32,
}

impl PointerInfo {
    fn to_bytes(self) -> [u8; size_of::<Self>()] {
        // SAFETY: it is made of integers, with no padding between them.
        unsafe { std::mem::transmute(self) }
    }
}

#[derive(Clone, Copy)]
struct Transfer {
    to: u64,
    from: u64,
    size: usize,
}

impl Runtime {
    /// Copies once every dependency is zero, and then lowers `completion`.
    fn copy_later(
        &'static self,
        transfer: Transfer,
        agents: [u64; 2],
        dependencies: &[u64],
        completion: u64,
    ) -> Result {
        let Transfer { to, from, size } = transfer;
        agents.into_iter().try_for_each(|agent| self.agent(agent).map(drop))?;
        let dependencies =
            dependencies.iter().map(|&signal| self.signals.get(signal)).collect::<Result<Vec<_>>>()?;
        let completion = self.signals.get(completion)?;
        if size > 0 {
            self.platform.check_copy(to, from, size)?;
        }
        let is_ready = move || dependencies.iter().all(|signal| signal.load() == 0);
        let copy = move || {
            let started = self.timestamp();
            // SAFETY: the caller keeps host memory valid until the copy completes.
            if let (Err(error), 1..) = (unsafe { self.platform.copy(to, from, size) }, size) {
                let finding = Finding::new(FindingKind::InvalidAccess, format!("a copy failed: {error}"));
                self.platform.fail(Box::new(finding.with_note("the memory was freed before the copy ran")));
            }
            self.complete(&completion, started);
        };
        if is_ready() {
            copy();
            return Ok(());
        }
        self.when(Box::new(is_ready), Box::new(copy))
    }

    fn pointer_info(&self, pointer: u64) -> PointerInfo {
        const ALLOCATED: u32 = 1;
        const LOCKED: u32 = 2;
        let memory = &self.platform.memory;
        let (kind, base, is_visible, bytes, owner) =
            match (memory.allocation(pointer), memory.pinned(pointer)) {
                (Some(it), _) => (ALLOCATED, it.base, it.host_visible, it.size, it.owner),
                (None, Some(range)) => (LOCKED, range.start, true, range.end - range.start, Owner::Host),
                (None, None) => return PointerInfo::default(),
            };
        let flags = if owner == Owner::Host { Kind::Fine } else { Kind::Coarse }.flags();
        let (host_base, owner) = (if is_visible { base } else { 0 }, agent::handle(owner));
        PointerInfo { kind, agent_base: base, host_base, bytes, owner, flags, ..PointerInfo::default() }
    }
}

exports! {
    fn hsa_memory_copy[runtime](to: u64, from: u64, size: usize) {
        // SAFETY: the caller vouches for host memory.
        if size == 0 { Ok(()) } else { Ok(unsafe { runtime.platform.copy(to, from, size) }?) }
    }

    fn hsa_amd_memory_async_copy[runtime](
        to: u64, to_agent: u64, from: u64, from_agent: u64, size: usize,
        count: u32, dependencies: In<u64>, completion: u64,
    ) {
        let dependencies = dependencies.slice(count as usize)?;
        runtime.copy_later(Transfer { to, from, size }, [to_agent, from_agent], dependencies, completion)
    }

    fn hsa_amd_memory_async_copy_on_engine[runtime](
        to: u64, to_agent: u64, from: u64, from_agent: u64, size: usize,
        count: u32, dependencies: In<u64>, completion: u64, _engine: u32, _force_engine: bool,
    ) {
        let dependencies = dependencies.slice(count as usize)?;
        runtime.copy_later(Transfer { to, from, size }, [to_agent, from_agent], dependencies, completion)
    }

    fn hsa_amd_memory_fill[runtime](pointer: u64, word: u32, count: usize) {
        if count == 0 { Ok(()) } else { Ok(runtime.platform.memory.fill(pointer, word, count)?) }
    }

    fn hsa_amd_memory_lock[runtime](
        pointer: u64, size: u64, _agents: Data, _count: i32, agent_pointer: Out<u64>,
    ) {
        let end = pointer.checked_add(size).filter(|_| pointer != 0 && size != 0);
        let end = end.ok_or(Error::InvalidArgument)?;
        agent_pointer.set(pointer)?;
        // SAFETY: the caller keeps locked memory valid until it unlocks it.
        unsafe { runtime.platform.memory.pin(pointer..end) };
        Ok(())
    }

    // Runtimes unlock memory that they only found locked, so a pointer that is not locked is no error.
    fn hsa_amd_memory_unlock[runtime](pointer: u64) {
        runtime.platform.memory.unpin(pointer).ok();
        Ok(())
    }

    fn hsa_amd_pointer_info[runtime](
        pointer: u64, info: Info, allocate: Option<extern "C" fn(usize) -> Info>,
        count: Out<u32>, agents: Out<Info>,
    ) {
        // The caller says how much of the structure it knows.
        let size = info.get::<u32>()?.min(size_of::<PointerInfo>() as u32);
        let found = PointerInfo { size, ..runtime.pointer_info(pointer) };
        info.set_slice(&found.to_bytes()[..size as usize])?;
        if let Some(allocate) = allocate {
            let reaches = |&owner: &Owner| found.kind != 0 && (owner != Owner::Host || found.host_base != 0);
            let handles: Vec<_> = runtime.agents().filter(reaches).map(agent::handle).collect();
            let array = allocate(size_of_val(&handles[..]));
            array.set_slice(&handles)?;
            count.offer(handles.len() as u32);
            agents.offer(array);
        }
        Ok(())
    }

    // These attributes are advice on placement and coherence. Simulated memory is in one place, and coherent.
    fn hsa_amd_svm_attributes_set[_](pointer: u64, _size: usize, _attributes: Data, _count: usize) {
        if pointer == 0 { Err(Error::InvalidArgument) } else { Ok(()) }
    }
}

/// Runtimes look these up whether or not they need them, and use them only to record and replay kernels.
macro_rules! unsupported {
    ($($name:ident),*) => {
        exports! {
            $(fn $name[_]() { Err(Error::Unsupported) })*
        }
    };
}

unsupported!(
    hsa_amd_vmem_address_reserve,
    hsa_amd_vmem_address_free,
    hsa_amd_vmem_handle_create,
    hsa_amd_vmem_handle_release,
    hsa_amd_vmem_map,
    hsa_amd_vmem_unmap,
    hsa_amd_vmem_set_access
);
