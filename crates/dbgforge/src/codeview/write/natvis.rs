pub fn builtin_natvis(_: &super::Context) -> Option<(String, Vec<u8>)> {
    None
}
