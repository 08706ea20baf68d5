//! Variables, symbols across texts, and the images that hold PTX.

use wavesim_loader::cuda::Code;
use wavesim_sim::report::{FindingKind, Mode};
use wavesim_sim::{Module, Outcome};

use crate::common::{device, download, launch};
use crate::{HEADER, assert_says, assert_stores, source};

fn link(texts: &[String]) -> Outcome<Module> {
    let mut code = Code::default();
    texts.iter().for_each(|text| code.append(Code::parse(text.as_bytes(), None).unwrap()));
    device("h100", Mode::Functional).load(&code.to_image())
}

/// A fatbin with entries of PTX, each with its compute capability and its flags.
fn fatbin(entries: &[(&str, u32, u64)]) -> Vec<u8> {
    let mut body = Vec::new();
    for &(text, capability, flags) in entries {
        let mut header = [0; 64];
        (header[0], header[4]) = (1, 64);
        header[8..16].copy_from_slice(&(text.len() as u64).to_le_bytes());
        header[28..32].copy_from_slice(&capability.to_le_bytes());
        header[40..48].copy_from_slice(&flags.to_le_bytes());
        body.extend(header.into_iter().chain(text.bytes()));
    }
    [&0x10_0001_ba55_ed50_u64.to_le_bytes()[..], &(body.len() as u64).to_le_bytes(), &body].concat()
}

#[test]
fn initial_values_hold_numbers_and_addresses() {
    let variables = ".global .s16 grid[2][3] = {{1, -2}, {(1 << 3) + 010, 0x10 ? 0b11 : 4}};
        .const .f32 reals[] = {1.5, 0f40000000, -2};
        .global .u64 pointers[2] = {generic(reals) + 4, grid + 6};
        .global .align 8 .u8 packed[8] = {0xff(grid), 0xff00(grid), 0xff0000(grid), 0xff000000(grid),
            0xff00000000(grid), 0xff0000000000(grid)};";
    let body = "ld.u64 %d1, [pointers]; ld.u64 %d2, [pointers+8]; ld.u64 %d3, [packed];
        ld.f32 %f1, [%d1]; ld.const.f32 %f2, [reals+8]; sub.f32 %f1, %f1, %f2; cvt.rzi.u32.f32 %r0, %f1;
        ld.s16 %r1, [%d2]; ld.s16 %r2, [%d3+2]; ld.s16 %r3, [%d3+4]; ld.s16 %r4, [%d3+8];
        mad.lo.u32 %r0, %r1, 10, %r0; mad.lo.u32 %r0, %r2, -1000, %r0; add.u32 %r0, %r0, %r3;
        mad.lo.u32 %r0, %r4, 10000, %r0;";
    assert_stores(variables, body, (1, 1), |_| 32_164);
}

#[test]
fn strong_symbols_win_and_internal_ones_stay_apart() {
    let unit = |linkage: &str, value: u32| {
        format!(
            "{HEADER} .global .u32 own = {value}; {linkage} .func (.reg .u32 %r) get() {{ ld.u32 %r, [own]; }}
            .weak .global .u32 common = {value};"
        )
    };
    let main = source(
        ".extern .func (.reg .u32 %r) get(); .extern .global .u32 common; .global .u32 own = 100;",
        "call (%r0), get; ld.u32 %r1, [own]; ld.u32 %r2, [common]; add.u32 %r0, %r0, %r1; add.u32 %r0, %r0, %r2;",
    );
    let (device, mut code) = (device("h100", Mode::Functional), Code::default());
    for text in [&main, &unit(".weak", 1), &unit(".visible", 20)] {
        code.append(Code::parse(text.as_bytes(), None).unwrap());
    }
    let (kernel, out) =
        (device.load(&code.to_image()).unwrap().kernel("test").unwrap(), device.allocate(4).unwrap());
    launch(&device, &kernel, (1, 1), &[out]).unwrap();
    assert_eq!(download(&device, out, 1), [121]);

    let refused = |texts: &[String], words| assert_says(&link(texts).err().unwrap(), words);
    refused(
        &[main.clone(), unit(".visible", 1), unit(".visible", 2)],
        &["line 4 of PTX text 3", "`get` is defined twice"],
    );
    refused(&[main], &["`get` is used, but nothing defines it"]);
}

#[test]
fn a_kernel_has_only_the_lds_that_it_can_reach() {
    let text = format!(
        "{HEADER} .shared .b8 both[100]; .shared .align 8 .b8 large[4000]; .extern .shared .align 16 .b8 extra[];
        .func touch() {{ st.shared.u8 [both], 1; }}
        .entry first() {{ call touch; st.shared.u8 [large], 1; }}
        .entry second() {{ .shared .u32 own; call touch; st.shared.u32 [own], 1; st.shared.u8 [extra], 1; }}
        .entry third() {{ }}"
    );
    let sizes: Vec<_> =
        link(&[text]).unwrap().kernels().map(|kernel| kernel.properties().lds_bytes).collect();
    assert_eq!(sizes, [4104, 112, 0]);
}

#[test]
fn a_fatbin_gives_the_newest_ptx_that_the_gpu_runs() {
    let device = device("h100", Mode::Functional);
    let text = |name: &str| format!("{HEADER}.entry {name}() {{ }}\0");
    let (old, new, future) = (text("old"), text("new"), text("future"));
    let module = device.load(&fatbin(&[(&old, 70, 0), (&future, 100, 0), (&new, 80, 0)])).unwrap();
    assert!(module.kernel("new").is_some());

    let refusal = |image: &[u8]| *device.load(image).err().unwrap();
    assert_says(&refusal(&fatbin(&[(&new, 80, 0x2000)])), &["compressed", "--no-compress"]);
    assert_says(&refusal(&fatbin(&[(&new, 80, 0)])[..70]), &["cut short"]);
    assert_eq!(refusal(&fatbin(&[(&future, 100, 0)])).kind, FindingKind::WrongGpu);
    assert_says(
        &refusal(new.replace("sm_90", "sm_100a").as_bytes()),
        &["built for sm_100, but h100 is sm_90"],
    );
}
