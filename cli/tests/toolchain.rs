//! `wavesim cc` in build systems, binaries built without it, and the commands that only look.

mod common;

use common::{Rig, WAVESIM, finish};
use wavesim_workloads::path;

const LIBRARY: &str = "#include <math.h>\n#include <stdio.h>\ndouble root(double x) {\n#pragma omp target map(x)\n\
                       { x = sqrt(x); printf(\"device %.1f\\n\", x); }\nreturn x;\n}\n";
const MAIN: &str = "#include <iostream>\nextern \"C\" double root(double);\nint main() {\ndouble x = root(16);\n\
                    #pragma omp target map(x)\nx += 1;\nstd::cout << x << '\\n';\n}\n";

fn project() -> (Rig, String) {
    let rig = Rig::new();
    rig.write("root.c", LIBRARY);
    rig.write("main.cpp", MAIN);
    (rig, format!("{WAVESIM} cc --gpu mi300x"))
}

#[test]
fn it_is_cc_for_make() {
    let (rig, cc) = project();
    rig.write("Makefile", "CFLAGS = -O0 -Wall -Werror -MD\nprogram: main.o libroot.a\n\t$(CC) $^ -o $@\nlibroot.a: root.o\n\tar rcs $@ $^\n");
    finish(rig.command("make").args([format!("CC={cc}"), format!("CXX={cc}")])).succeeded();
    assert_eq!(rig.run("", "--gpu mi300x").0.succeeded().out, "device 4.0\n5\n");
}

#[test]
fn it_is_cc_for_cmake() {
    let (rig, cc) = project();
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(roots C CXX)\nfind_package(OpenMP REQUIRED)\n\
                 add_library(root SHARED root.c)\nadd_executable(program main.cpp)\ntarget_link_libraries(program root OpenMP::OpenMP_CXX)\n";
    rig.write("CMakeLists.txt", lists);
    finish(rig.command("cmake").args([".", "-DCMAKE_BUILD_TYPE=Debug"]).env("CC", &cc).env("CXX", &cc))
        .succeeded();
    finish(rig.command("cmake").args(["--build", "."])).succeeded();
    let (done, report) = rig.run("", "--gpu mi300x");
    assert_eq!((&done.succeeded().out[..], report.launches.len()), ("device 4.0\n5\n", 2));
}

#[test]
fn a_binary_built_by_plain_clang_runs() {
    let rig = Rig::new();
    let flags = [
        "-O2",
        "-fopenmp",
        "--offload-arch=gfx90a",
        "--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode",
    ];
    for extra in ["-mcode-object-version=5", "-mcode-object-version=4", "--offload-arch=gfx908"] {
        finish(
            rig.command("clang-19").args(flags).arg(path("checks/vecadd.c")).args([extra, "-o", "program"]),
        )
        .succeeded();
        let (done, report) = rig.run("", "--gpu mi250x --mode functional");
        assert!(done.succeeded().err.contains("main, line 8"));
        assert_eq!((report.launches.len(), &report.launches[0].file), (3, &None));
    }
}

#[test]
fn inspect_disassembles_as_llvm_does() {
    let rig = Rig::new();
    rig.build("mi250x", &path("checks/library.c"), "-O2 -save-temps");
    let listing = rig.wavesim("inspect program").succeeded().out;
    assert!(
        listing.starts_with("gfx90a code object, version 5\n") && listing.contains("library.c:28"),
        "{}",
        &listing[..400]
    );
    assert_eq!(listing, rig.wavesim("inspect program.amdgcn.gfx90a.img").succeeded().out);

    let theirs =
        finish(rig.command("llvm-objdump-19").args(["-d", "program.amdgcn.gfx90a.img"])).succeeded().out;
    let theirs: Vec<_> = theirs
        .lines()
        .filter_map(|line| Some(line.split_once("//")?.0.trim()))
        .filter(|it| *it != "s_nop 0")
        .collect();
    let ours = listing.lines().filter_map(|line| line.trim_start().strip_prefix("0x")?.split("  ").nth(1));
    assert!(theirs.len() > 3000);
    assert_eq!(ours.filter(|it| *it != "s_nop 0").collect::<Vec<_>>(), theirs);

    let list = rig.wavesim("inspect --list --kernel main program").succeeded().out;
    assert_eq!(list.lines().count(), 3, "{list}");
}

#[test]
fn doctor_and_cc_say_how_to_get_a_missing_compiler() {
    let rig = Rig::new();
    assert!(rig.wavesim("doctor").succeeded().out.contains("Everything is in place"));
    let install = "apt-get install clang-19 lld-19 clang-tools-19 libomp-19-dev rocm-device-libs";
    let done = rig.wavesim("PATH=/nowhere doctor");
    assert!(done.code == Some(1) && done.out.contains(install), "{done:#?}");
    rig.wavesim("PATH=/nowhere cc --gpu mi210 x.c").failed_with(&[install]);
}

#[test]
fn gpus_lists_the_built_in_ones() {
    let out = Rig::new().wavesim("gpus").succeeded().out;
    let rows: Vec<Vec<_>> =
        out.lines().skip(1).map(|line| line.split_whitespace().take(3).collect()).collect();
    assert_eq!(
        rows,
        [
            ["mi210", "gfx90a", "104"],
            ["mi250x", "gfx90a", "110"],
            ["mi300a", "gfx942", "228"],
            ["mi300x", "gfx942", "304"]
        ]
    );
}
