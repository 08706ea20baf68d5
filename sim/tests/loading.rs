//! Code objects of each version, the state that waves start in, and damaged files.

mod common;

use std::process::Command;

use common::{assemble, device, download, kernel, kernel_source, launch};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use wavesim_sim::report::{FindingKind, Mode};
use wavesim_sim::{Device, Geometry, Gpu, Launch, Options};

/// Each thread writes its place in the grid, a global reached through a relocated pointer, and its team's size.
const SOURCE: &str = "
    global int table[3] = {10, 20, 30};
    global int *global chosen = &table[2];
    kernel void place(global int *out) {
        int x = __builtin_amdgcn_workgroup_id_x() * 5 + __builtin_amdgcn_workitem_id_x();
        int y = __builtin_amdgcn_workgroup_id_y() * 3 + __builtin_amdgcn_workitem_id_y();
        int z = __builtin_amdgcn_workgroup_id_z() * 7 + __builtin_amdgcn_workitem_id_z();
        out[(z * 6 + y) * __builtin_amdgcn_grid_size_x() + x] += *chosen + __builtin_amdgcn_workgroup_size_z();
    }";

fn compile(target: &str, version: u8) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("place.cl"), SOURCE).unwrap();
    let done = Command::new("clang-19")
        .args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "-cl-std=CL2.0",
            "-O2",
            "-g",
            "-fvisibility=protected",
            "place.cl",
            "-o",
            "place.so",
        ])
        .args([format!("-mcpu={target}"), format!("-mcode-object-version={version}")])
        .current_dir(folder.path())
        .output()
        .expect("clang-19 is needed: run scripts/setup");
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    std::fs::read(folder.path().join("place.so")).unwrap()
}

/// Three dimensions, with teams cut short along x and z.
const GEOMETRY: Geometry = Geometry { grid: [12, 6, 9], team: [5, 3, 7] };

#[test]
fn versions_4_to_6_load_with_relocations_globals_hidden_arguments_and_lines() {
    for (gpu, version) in
        ["mi250x", "mi300x"].into_iter().flat_map(|gpu| [4, 5, 6].map(|version| (gpu, version)))
    {
        let device = device(gpu, Mode::Timed);
        let module = device.load(&compile(&device.gpu().target, version)).unwrap();
        let table = module.variables().find(|variable| variable.name == "table").unwrap();
        assert_eq!((download(&device, table.address, 3), table.size), (vec![10, 20, 30], 12));

        let out = device.allocate(4 * 649).unwrap();
        let run = device
            .launch(&module.kernel("place").unwrap(), &Launch::new(GEOMETRY, &out.to_le_bytes()))
            .unwrap();
        assert_eq!(
            download(&device, out, 649),
            [vec![37; 648], vec![0]].concat(),
            "{gpu}, version {version}"
        );
        assert_eq!((run.teams, run.threads_per_team), (12, 105));
        assert!(
            (4..=8).contains(&run.line.unwrap()),
            "the first instruction is from some line of the kernel"
        );
        assert!(run.file.unwrap().ends_with("place.cl"));
    }
}

#[test]
fn preloaded_arguments_arrive_in_registers() {
    let device = device("mi300x", Mode::Functional);
    let body = "s_trap 2\n.p2align 8\nv_mov_b32 v1, s2\nglobal_store_dword v0, v1, s[4:5]";
    let preloading = kernel(&device, body, &["user_sgpr_kernarg_preload_length 4", "kernarg_size 16"]);
    let out = device.allocate(4).unwrap();
    launch(&device, &preloading, (1, 1), &[77, out]).unwrap();
    assert_eq!(download(&device, out, 1), [77]);
}

#[test]
fn what_cannot_be_loaded_says_why() {
    let (device, source) = (device("mi250x", Mode::Functional), kernel_source("test", "", &[]));
    let good = assemble("gfx90a", &source, &[]);
    let mut old = good.clone();
    old[8] = 1;
    let cases = [
        (assemble("gfx942", &source, &[]), FindingKind::WrongGpu, "--gpu mi300a or --gpu mi300x"),
        (assemble("gfx90a", &source, &["--mattr=+xnack"]), FindingKind::WrongGpu, "HSA_XNACK=1"),
        (
            assemble("gfx90a", &format!("{source}.data\n.quad elsewhere"), &[]),
            FindingKind::InvalidCodeObject,
            "`elsewhere`",
        ),
        (old, FindingKind::InvalidCodeObject, "version is 3"),
        (good[..good.len() / 2].to_vec(), FindingKind::InvalidCodeObject, "damaged"),
        (b"not an object".to_vec(), FindingKind::InvalidCodeObject, "ELF"),
    ];
    for (bytes, kind, words) in cases {
        let finding = device.load(&bytes).err().expect(words);
        assert!(finding.kind == kind && finding.to_string().contains(words), "{finding}");
    }
}

#[test]
fn a_damaged_code_object_runs_or_gives_a_finding() {
    let good = compile("gfx90a", 5);
    let options = Options { max_instructions: Some(20_000), ..Options::default() };
    let device = Device::new(Gpu::load("mi250x", &[]).unwrap(), options);
    let out = device.allocate(4096).unwrap();
    let kinds = std::cell::RefCell::new(Vec::new());

    let config =
        Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let damage = proptest::collection::vec((0..good.len(), any::<u8>()), 1..12);
    let outcome = TestRunner::new(config).run(&damage, |damage| {
        let mut bytes = good.clone();
        damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        let run = |module: wavesim_sim::Module| {
            module.kernels().try_for_each(|kernel| {
                device.launch(&kernel, &Launch::new(GEOMETRY, &out.to_le_bytes())).map(drop)
            })
        };
        kinds.borrow_mut().push(device.load(&bytes).and_then(run).err().map(|finding| finding.kind));
        Ok(())
    });
    outcome.unwrap();
    for kind in [
        None,
        Some(FindingKind::InvalidCodeObject),
        Some(FindingKind::InvalidAccess),
        Some(FindingKind::InvalidInstruction),
    ] {
        assert!(kinds.borrow().contains(&kind), "no case ended in {kind:?}");
    }
}

#[test]
fn random_instructions_run_or_give_a_finding() {
    const MARKER: u32 = 0xbf80_7fff;
    let template = assemble(
        "gfx942",
        &kernel_source("test", &format!(".fill 4, 4, {MARKER}"), &["group_segment_fixed_size 4096"]),
        &[],
    );
    let start = template.windows(4).position(|word| word == MARKER.to_le_bytes()).unwrap();
    for mode in [Mode::Functional, Mode::Timed] {
        let options = Options { mode, max_instructions: Some(200), ..Options::default() };
        let device = Device::new(
            Gpu::load("mi300x", &["compute_units=8".into(), "infinity_cache.size_mib=1".into()]).unwrap(),
            options,
        );
        let finished = std::cell::Cell::new(0);
        let config = Config {
            cases: 15_000,
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&any::<[u8; 16]>(), |code| {
            let mut bytes = template.clone();
            bytes[start..start + 16].copy_from_slice(&code);
            let kernel = device.load(&bytes).unwrap().kernel("test").unwrap();
            finished.set(finished.get() + u32::from(launch(&device, &kernel, (1, 100), &[]).is_ok()));
            Ok(())
        });
        outcome.unwrap();
        assert!((1000..14_000).contains(&finished.get()), "{} finished", finished.get());
    }
}
