//! Rejected programs, each beside the errors that a user reads. `TRYBUILD=overwrite` rewrites those.

#[test]
fn bad_kernels_get_one_error_at_the_offending_tokens() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}
