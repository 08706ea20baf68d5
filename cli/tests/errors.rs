//! Bad input gets a clear error and a failing status, and the report is still written.

mod common;

use common::{Rig, only_finding};
use wavesim_report::FindingKind;
use wavesim_workloads::path;

const EMPTY: &str = "speed/empty.c";

/// Each GPU, with the flags that choose its compiler.
const AMD: (&str, &str) = ("mi250x", "");
const NVIDIA: (&str, &str) = ("h100", "");
const GCC: (&str, &str) = ("h100", "--compiler gcc");

/// Runs a program of `faults` in both modes. The finding must be on its line marked `BUG`, or up to `slack` away.
fn finds(
    (gpu, flags): (&str, &str),
    name: &str,
    options: &str,
    (kind, slack): (FindingKind, u32),
    words: &[&str],
) -> (common::Done, wavesim_report::Report) {
    let (rig, source) = (Rig::new(), path(&format!("faults/{name}")));
    let line =
        std::fs::read_to_string(&source).unwrap().lines().position(|line| line.contains("// BUG")).unwrap()
            as u32
            + 1;
    rig.build(gpu, &source, &format!("{flags} -O2"));
    let [_, timed] = ["functional", "timed"].map(|mode| {
        let (done, report) = rig.run("", &format!("--gpu {gpu} --mode {mode} {options}"));
        let finding = only_finding(&report, kind);
        assert!(
            finding.file.as_ref().unwrap().ends_with(name) && finding.line.unwrap().abs_diff(line) <= slack,
            "{finding}"
        );
        (done.failed_with(words), report)
    });
    timed
}

#[test]
fn an_unmapped_pointer_is_a_fault_on_its_line() {
    let words =
        ["invalid write of 8 bytes", "in kernel", ", wave 0, lane 0", "host memory", "nearest allocation"];
    for toolchain in [AMD, NVIDIA, GCC] {
        finds(toolchain, "unmapped.c", "", (FindingKind::InvalidAccess, 0), &words);
    }
}

#[test]
fn a_failed_assertion_keeps_the_output_and_the_launches_before_it() {
    for (toolchain, words) in
        [(AMD, &["trapped", "lane 5", "in __assert_fail"][..]), (NVIDIA, &["lane 5"]), (GCC, &[])]
    {
        let (done, report) = finds(toolchain, "assertion.c", "", (FindingKind::Trap, 0), words);
        assert!(
            done.out.starts_with("before the fault\n") && done.out.contains("values[i] >= 0"),
            "{}",
            done.out
        );
        assert_eq!(report.launches.len(), 1);
    }
}

#[test]
fn hangs_say_where_the_waves_are() {
    for (toolchain, waiting) in
        [(AMD, "1 wave is waiting at the barrier"), (NVIDIA, "2 waves are waiting at the barrier")]
    {
        finds(
            toolchain,
            "barrier.c",
            "--deadlock-timeout 0.1",
            (FindingKind::Hang, 0),
            &["deadlock", waiting],
        );
        finds(
            toolchain,
            "hang.c",
            "--max-instructions 100000",
            (FindingKind::Hang, 3),
            &["within 100000 wave instructions"],
        );
    }
}

#[test]
fn a_stack_overflow_names_the_setting_that_cures_it() {
    for toolchain @ (gpu, _) in [AMD, NVIDIA] {
        finds(
            toolchain,
            "recursion.c",
            "",
            (FindingKind::InvalidAccess, 0),
            &["stack address", "LIBOMPTARGET_STACK_SIZE"],
        );
        let rig = Rig::new();
        rig.build(gpu, &path("faults/recursion.c"), "-O2");
        rig.run("LIBOMPTARGET_STACK_SIZE=65536", &format!("--gpu {gpu}")).0.succeeded();
    }
}

#[test]
fn unified_memory_needs_xnack() {
    let rig = Rig::new();
    rig.build("mi250x", &path("checks/usm.c"), "-O2");
    rig.run("", "--gpu mi250x").0.failed_with(&["HSA_XNACK=1"]);
}

#[test]
fn a_binary_for_another_gpu_names_the_one_that_fits_even_behind_a_script() {
    let rig = Rig::new();
    rig.build("mi300x", &path(EMPTY), "-O2");
    let (done, report) = rig.run("", "--gpu mi250x");
    only_finding(&report, FindingKind::WrongGpu);
    done.failed_with(&["built for gfx942", "--gpu mi300a or --gpu mi300x"]);
    rig.write("script", "./program");
    rig.wavesim("run --gpu mi250x -- sh script").failed_with(&["built for gfx942", "--gpu mi300x"]);
    rig.wavesim("run --gpu mi300x -- sh script").succeeded();
}

#[test]
fn a_damaged_code_object_is_named() {
    let rig = Rig::new();
    rig.build("mi250x", &path(EMPTY), "-O2");
    let good = std::fs::read(rig.path("program")).unwrap();
    let image = good.windows(8).position(|bytes| bytes == b"\x7fELF\x02\x01\x01\x40").unwrap();
    let metadata = good.windows(14).position(|bytes| bytes == b"amdhsa.kernels").unwrap();
    // Its magic number, the place of its section headers, and its metadata.
    for at in [image, image + 0x2c, metadata + 14] {
        let mut bytes = good.clone();
        bytes[at] = 0xc1;
        rig.write("program", bytes);
        let (done, report) = rig.run("", "--gpu mi250x");
        only_finding(&report, FindingKind::InvalidCodeObject);
        done.failed_with(&["damaged code object"]);
        rig.wavesim("inspect program").failed_with(&["damaged code object"]);
    }
}

#[test]
fn a_run_with_no_kernel_fails_and_says_why() {
    let rig = Rig::new();
    rig.wavesim("run --gpu mi250x -- true").failed_with(&["no kernel reached the device", "no device code"]);
    let source = rig
        .write("host.c", "int main(int count, char **words) {\n#pragma omp target if (count > 5)\n{}\n}\n");
    rig.build("mi250x", &source, "-O2");
    for (variables, cause) in
        [("", "ran no target region"), ("OMP_TARGET_OFFLOAD=disabled", "keeps every region on the host")]
    {
        let (done, report) = rig.run(variables, "--gpu mi250x");
        only_finding(&report, FindingKind::NoKernel);
        done.failed_with(&[cause]);
    }
}

#[test]
fn a_program_that_exits_at_once_does_not_crash_in_the_drivers_threads() {
    let rig = Rig::new();
    rig.build("mi250x", &rig.write("brief.c", "int main(void) {}\n"), "-O2");
    for _ in 0..30 {
        rig.run("", "--gpu mi250x").0.failed_with(&["it has no target region"]);
    }
}

#[test]
fn a_run_that_only_moves_data_is_a_warning() {
    let rig = Rig::new();
    rig.write("data.c", "int main(void) {\nint n = 0;\n#pragma omp target enter data map(to : n)\n}\n");
    assert!(rig.wavesim("run --gpu mi250x data.c").succeeded().err.contains("launched no kernel"));
}

#[test]
fn reading_a_device_pointer_on_the_host_crashes_except_on_an_apu() {
    let rig = Rig::new();
    let source = "#include <omp.h>\nint main(void) {\nint *p = omp_target_alloc(4, 0);\n#pragma omp target is_device_ptr(p)\n*p = 5;\nreturn *p;\n}\n";
    rig.build("mi300x", &rig.write("peek.c", source), "-O2");
    let (done, report) = rig.run("", "--gpu mi300x");
    assert!(
        done.code == Some(128 + 11) && done.err.contains("SIGSEGV") && report.launches.len() == 1,
        "{done:#?}"
    );
    assert_eq!(rig.run("", "--gpu mi300a").0.code, Some(5));
}

#[test]
fn mistakes_on_the_command_line_are_named() {
    let rig = Rig::new();
    rig.write("broken.c", "int main( {");
    rig.write("broken.toml", "name = \"x\"\ncompute_unitz = 3\n");
    let cases = [
        ("run --gpu mi999 -- true", "mi210, mi250x, mi300a, mi300x"),
        ("run --gpu none.toml -- true", "cannot read the GPU file none.toml"),
        ("run --gpu broken.toml -- true", "compute_unitz"),
        ("run --gpu mi210 --set l2.size=1 -- true", "did you mean `l2."),
        ("run --gpu mi210", "nothing to run"),
        ("run --gpu mi210 -- ./absent", "no such program"),
        ("run --gpu mi210 -- ./broken.toml", "not an executable"),
        ("run --gpu mi210 absent.c", "cannot read absent.c"),
        ("run --gpu mi210 broken.c", "broken.c did not build"),
        ("run --gpu mi210 --threads 0 -- true", "--threads"),
        ("run --gpu mi210 --json absent/report.json -- true", "cannot write absent/report.json"),
        ("cc --gpu mi210 --compiler absent broken.c", "no compiler `absent`"),
        ("cc --gpu mi210 --compiler clang solver.f90", "Fortran"),
        ("inspect broken.c", "not an ELF"),
        ("inspect /bin/true", "no device code"),
    ];
    for (line, words) in cases {
        rig.wavesim(line).failed_with(&[words]);
    }
}
