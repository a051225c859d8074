// What only a current compiler describes in this way.
extern "C" {
    fn stop();
}

#[repr(i64)]
enum Wide {
    Low(u8) = -1,
    High(u16) = 255,
    Lower = -300,
}

fn main() {
    let first = {
        struct Row { id: u8, flag: bool }
        vec![Row { id: 1, flag: true }]
    };
    let second = {
        struct Row { price: f64, count: u64 }
        vec![Row { price: 2.5, count: 7 }]
    };
    let (low, high, lower) = (Wide::Low(3), Wide::High(4), Wide::Lower);
    let (cut, slice) = (String::from("ab\0cd"), "ef\0g");
    let texts = vec![String::from("one"), String::from("two")];
    let shared: std::rc::Rc<[u16]> = vec![5, 6].into();
    let mapped = [1u8].iter().copied().map(u32::from);
    unsafe { stop() };
}

// >>> g
// >>> .frame 1
// >>> dx -r2 first
// === id : 0x1
// >>> dx -r2 second
// === price : 2.5
// === count : 0x7
// ??? low = Low(0x3)
// ??? high = High(0x4)
// ??? lower = Lower
// >>> dx cut
// === (length 5, with a zero inside)
// >>> dx slice
// === (length 4, with a zero inside)
// >>> dx texts
// === [1] : "two"
