//! Keeps the library mapped for good. Runtimes close it as they exit, while its threads may still be running.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
