pub fn run_all() -> crate::shell::Result<()> {
    Ok(())
}
