//! Opens pages of `view --html` in turns, and compares each with the first: `cargo bench --bench page -- A.html B.html`.

#[path = "../tests/readers/support/chromium.rs"]
mod chromium;

const ROUNDS: usize = 11;

fn main() -> std::io::Result<()> {
    let pages = std::env::args().skip(1).filter(|word| !word.starts_with('-')).map(std::fs::canonicalize);
    let pages = pages.collect::<Result<Vec<_>, _>>()?;
    let mut chromium = chromium::Chromium::start();
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| Vec::from_iter(pages.iter().map(|page| chromium.open(page, "")))));
    let median = |value: &dyn Fn(&Vec<f64>) -> f64| {
        let mut values = Vec::from_iter(rounds.iter().map(value));
        values.sort_by(f64::total_cmp);
        values[ROUNDS / 2]
    };
    println!("| Page | Bytes | Opens in | Ratio |\n|---|---|---|---|");
    for (index, page) in pages.iter().enumerate() {
        let (time, ratio) = (median(&|round| round[index]), median(&|round| round[index] / round[0]));
        println!("| {} | {} | {time:.0} ms | {ratio:.2} |", page.display(), page.metadata()?.len());
    }
    Ok(())
}
