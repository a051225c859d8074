// Brings in two large crates, for the compiler to inline.
fn main() {
    let pattern = regex::Regex::new(r"^\{.*\}$").unwrap();
    for word in std::env::args().filter(|word| pattern.is_match(word)) {
        let value: serde_json::Value = serde_json::from_str(&word).unwrap();
        println!("{value:#}");
    }
}
