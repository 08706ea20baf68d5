//! Copies. Addresses are unified, so a call's direction only says which end must be memory that the device can reach.

use std::sync::Arc;

use super::api::*;
use super::stream::DEFAULT_STREAM;
use super::stream_order::Stream;
use super::{Driver, Error, In, Result, require};

/// The source or the destination of a `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Endpoint2d {
    x: u64,
    y: u64,
    kind: u32,
    host: u64,
    device: u64,
    array: u64,
    pitch: u64,
}

/// The source or the destination of a `CUDA_MEMCPY3D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Endpoint3d {
    position: [u64; 4],
    kind: u32,
    host: u64,
    device: u64,
    unused: [u64; 2],
    pitch: u64,
    height: u64,
}

/// A `CUDA_MEMCPY2D` or a `CUDA_MEMCPY3D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct StridedCopy<End, const AXES: usize> {
    from: End,
    to: End,
    extent: [u64; AXES],
}

impl From<Endpoint2d> for Endpoint3d {
    fn from(Endpoint2d { x, y, kind, host, device, pitch, .. }: Endpoint2d) -> Self {
        Self { position: [x, y, 0, 0], kind, host, device, unused: [0; 2], pitch, height: 0 }
    }
}

impl Endpoint3d {
    /// The address of a row, counted from where the copy starts.
    fn row(&self, y: u64, z: u64) -> Result<u64> {
        let [first_x, first_y, first_z, _] = self.position;
        let row = first_z.wrapping_add(z).wrapping_mul(self.height).wrapping_add(first_y).wrapping_add(y);
        let base = match self.kind {
            CU_MEMORYTYPE_HOST => self.host,
            CU_MEMORYTYPE_ARRAY => return Err(Error::NotSupported),
            _ => self.device,
        };
        Ok(base.wrapping_add(row.wrapping_mul(self.pitch)).wrapping_add(first_x))
    }
}

impl Driver {
    /// Checks that the device can reach `address`, and returns the address.
    pub(super) fn on_device(&self, address: u64, size: usize) -> Result<u64> {
        self.platform.host_check.check_transfer(address, size as u64);
        require(size == 0 || self.allocation_at(address).is_some() || self.platform.memory.is_unified())
            .map(|()| address)
    }

    fn copy(&'static self, to: u64, from: u64, size: usize, stream: u64) -> Result<Arc<Stream>> {
        self.copy_each(vec![(to, from)], size, stream)
    }

    /// Copies `size` bytes for each pair of a destination and a source, as one transfer in a stream. The caller may
    /// reuse pageable memory as soon as this returns, and a copy within the host's memory is done by then.
    fn copy_each(&'static self, rows: Vec<(u64, u64)>, size: usize, stream: u64) -> Result<Arc<Stream>> {
        let (stream, platform) = (self.stream(stream)?, self.platform);
        let Some(&(to, from)) = rows.first().filter(|_| size > 0) else { return Ok(stream) };
        for &(to, from) in &rows {
            platform.check_range(to, size).and(platform.check_range(from, size))?;
        }
        let (route, bytes) = (platform.route(to, from), (size * rows.len()) as u64);
        let origin = if rows.len() == 1 { platform.origin(to, from, size) } else { None };
        let must_finish = self.allocation_at(to).is_none() || route.is_none();
        if must_finish {
            stream.synchronize();
        }
        let staged = (!must_finish && self.allocation_at(from).is_none() && !stream.is_idle()).then(|| {
            // SAFETY: the caller guarantees that host memory is valid.
            let row =
                |&(_, from): &(u64, u64)| unsafe { std::slice::from_raw_parts(from as *const u8, size) };
            rows.iter().map(row).collect::<Vec<_>>().concat()
        });
        let reads_in_place = self.allocation_at(from).is_none() && staged.is_none();
        let copy = move || {
            for (index, (to, from)) in rows.into_iter().enumerate() {
                let from = staged.as_ref().map_or(from, |staged| staged[index * size..].as_ptr() as u64);
                // SAFETY: pageable memory is staged, or used before the call returns. The caller keeps pinned
                // memory until the copy is done.
                unsafe { platform.copy_or_fail(to, from, size) }
            }
        };
        let work =
            move |after| platform.with_origin(origin, || platform.transfer(route, bytes, after, copy)).end;
        match must_finish || reads_in_place {
            true => stream.run_inline(work),
            false => stream.run_or_submit(work)?,
        }
        if must_finish {
            stream.marker().moment().advance_host();
        }
        Ok(stream)
    }

    fn copy_and_wait(&'static self, to: u64, from: u64, size: usize) -> Result {
        self.stream(DEFAULT_STREAM)?.synchronize();
        self.copy(to, from, size, DEFAULT_STREAM).map(|stream| stream.synchronize())
    }

    fn copy_rows(
        &'static self,
        [from, to]: [Endpoint3d; 2],
        [width, height, depth]: [u64; 3],
        stream: u64,
    ) -> Result<Arc<Stream>> {
        require(height <= 1 || width <= from.pitch.min(to.pitch))?;
        let places = (0..depth).flat_map(|z| (0..height).map(move |y| (y, z)));
        let row = |(y, z)| {
            let (to, from) = (to.row(y, z)?, from.row(y, z)?);
            // An extent that is far too large is refused at its first bad row, before the list outgrows memory.
            [to, from]
                .into_iter()
                .try_for_each(|address| self.platform.check_range(address, width as usize))?;
            Ok((to, from))
        };
        self.copy_each(
            places.take_while(|_| width > 0).map(row).collect::<Result<_>>()?,
            width as usize,
            stream,
        )
    }

    fn copy_2d(&'static self, copy: &In<StridedCopy<Endpoint2d, 2>>, stream: u64) -> Result<Arc<Stream>> {
        let StridedCopy { from, to, extent: [width, height] } = copy.get()?;
        self.copy_rows([from.into(), to.into()], [width, height, 1], stream)
    }

    fn copy_3d(&'static self, copy: &In<StridedCopy<Endpoint3d, 3>>, stream: u64) -> Result<Arc<Stream>> {
        let StridedCopy { from, to, extent } = copy.get()?;
        self.copy_rows([from, to], extent, stream)
    }
}

exports! {
    interface Driver;

    fn cuMemcpy[driver](to: u64, from: u64, size: usize) {
        driver.copy_and_wait(to, from, size)
    }

    fn cuMemcpyAsync[driver](to: u64, from: u64, size: usize, stream: u64) {
        driver.copy(to, from, size, stream).map(drop)
    }

    fn cuMemcpyHtoD | cuMemcpyHtoD_v2[driver](to: u64, from: u64, size: usize) {
        driver.copy_and_wait(driver.on_device(to, size)?, from, size)
    }

    fn cuMemcpyHtoDAsync | cuMemcpyHtoDAsync_v2[driver](to: u64, from: u64, size: usize, stream: u64) {
        driver.copy(driver.on_device(to, size)?, from, size, stream).map(drop)
    }

    fn cuMemcpyDtoH | cuMemcpyDtoH_v2[driver](to: u64, from: u64, size: usize) {
        driver.copy_and_wait(to, driver.on_device(from, size)?, size)
    }

    fn cuMemcpyDtoHAsync | cuMemcpyDtoHAsync_v2[driver](to: u64, from: u64, size: usize, stream: u64) {
        driver.copy(to, driver.on_device(from, size)?, size, stream).map(drop)
    }

    fn cuMemcpyDtoD | cuMemcpyDtoD_v2[driver](to: u64, from: u64, size: usize) {
        driver.copy_and_wait(driver.on_device(to, size)?, driver.on_device(from, size)?, size)
    }

    fn cuMemcpyDtoDAsync | cuMemcpyDtoDAsync_v2[driver](to: u64, from: u64, size: usize, stream: u64) {
        driver.copy(driver.on_device(to, size)?, driver.on_device(from, size)?, size, stream).map(drop)
    }

    fn cuMemcpyPeer[driver](to: u64, to_context: u64, from: u64, from_context: u64, size: usize) {
        driver.contexts.get(to_context)?.synchronize();
        driver.contexts.get(from_context)?.synchronize();
        driver.copy_and_wait(driver.on_device(to, size)?, driver.on_device(from, size)?, size)
    }

    fn cuMemcpyPeerAsync[driver](to: u64, to_context: u64, from: u64, from_context: u64, size: usize, stream: u64) {
        driver.contexts.get(to_context).and(driver.contexts.get(from_context))?;
        driver.copy(driver.on_device(to, size)?, driver.on_device(from, size)?, size, stream).map(drop)
    }

    fn cuMemcpy2D | cuMemcpy2D_v2 | cuMemcpy2DUnaligned | cuMemcpy2DUnaligned_v2[driver](
        copy: In<StridedCopy<Endpoint2d, 2>>,
    ) {
        driver.copy_2d(&copy, DEFAULT_STREAM).map(|stream| stream.synchronize())
    }

    fn cuMemcpy2DAsync | cuMemcpy2DAsync_v2[driver](copy: In<StridedCopy<Endpoint2d, 2>>, stream: u64) {
        driver.copy_2d(&copy, stream).map(drop)
    }

    fn cuMemcpy3D | cuMemcpy3D_v2[driver](copy: In<StridedCopy<Endpoint3d, 3>>) {
        driver.copy_3d(&copy, DEFAULT_STREAM).map(|stream| stream.synchronize())
    }

    fn cuMemcpy3DAsync | cuMemcpy3DAsync_v2[driver](copy: In<StridedCopy<Endpoint3d, 3>>, stream: u64) {
        driver.copy_3d(&copy, stream).map(drop)
    }
}
