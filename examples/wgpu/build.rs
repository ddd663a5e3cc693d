fn main() {
    hlslkit::build_script::Builder::new("permutations.toml").run();
}
