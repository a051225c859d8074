// Rust's enums, slices, strings and tuples.
extern "C" {
    fn stop();
}

#[derive(Debug)]
enum Shape {
    Dot,
    Circle { radius: f64 },
    Rectangle(i32, i32),
}

#[derive(Clone, Copy, Debug)]
enum Plain {
    First,
    Second,
}

struct Counter {
    count: i32,
}

static LIMIT: u32 = 9;

impl Counter {
    #[inline(never)]
    fn show(&self, text: &str, slice: &[i32]) -> i32 {
        let (dot, circle, rectangle) = (Shape::Dot, Shape::Circle { radius: 2.5 }, Shape::Rectangle(3, -4));
        let (some, none, niche) = (Some(5i32), None::<&i32>, Some("inside"));
        let nested = Some(Plain::Second);
        let failure: Result<u8, String> = Err("bad".into());
        let tuple = (1i32, 2.5f64);
        let owned = String::from("owned");
        let vector = vec![1u16, 2, 3];
        let letters = vec!['a', 'é'];
        let (letter, wide) = ('z', -7i128);
        unsafe { stop() }; // @@show
        println!("{:?}", ((dot, circle, rectangle), (some, none, niche, nested, failure), (tuple, owned, vector)));
        println!("{:?}", (letter, letters, wide, text, slice, self.count, &LIMIT, Plain::First));
        self.count
    }
}

fn main() {
    std::process::exit(Counter { count: 1 }.show("text", &[4, 5, 6]) - 1); // @@main
}
// >>> g
// >>> kn
// === app!language::Counter::show+... @ @show@]
// === app!language::main+... @ @main@]
// === app!std::rt::lang_start_internal
// >>> .frame 1
// ??? self->count = 1
// ??? text = "text"
// >>> dx slice
// === { len=3 }
// === [2] : 6
// ??? dot = Dot
// ??? circle = Circle(radius: 2.500000)
// >>> dx rectangle
// === rectangle : Rectangle(3, -4)
// === __1 : -4
// !!! radius
// ??? some = Some(5)
// ??? none = None
// ??? niche = Some("inside")
// ??? nested = Some(Second (0x1))
// ??? failure = Err("bad")
// ??? tuple.__1 = 2.500000
// ??? owned = "owned"
// >>> dx vector
// === { len=3 }
// === [2] : 0x3
// >>> dx letters
// === [1] : 0xe9 [Type: char32_t]
// ??? letter = 0x7a
// ??? wide = -7
// ??? language::LIMIT = 0x9
