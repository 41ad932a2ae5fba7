fn main() {
    tune_build::tune();
}
