// The values of an everyday Rust program.
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Mutex, RwLock};

extern "C" {
    fn stop();
}

trait Shape {
    fn area(&self) -> f64;
}

struct Disc {
    radius: f64,
}

impl Shape for Disc {
    fn area(&self) -> f64 {
        3.0 * self.radius * self.radius
    }
}

impl Shape for i32 {
    fn area(&self) -> f64 {
        0.0
    }
}

fn twice(number: i32) -> i32 {
    2 * number
}

fn main() {
    let words = vec!["one", "two"];
    let pairs = vec![(1i32, [2i16, 3])];
    let functions: Vec<fn(i32) -> i32> = vec![twice];
    let units = vec![(), ()];
    let mut ring: VecDeque<i32> = VecDeque::with_capacity(4);
    ring.extend([2, 3]);
    ring.push_front(1);
    let map: HashMap<&str, i32> = [("key", 5)].into();
    let set: HashSet<i64> = [77].into();
    let many: HashMap<i32, i32> = (0..1000).map(|key| (key, key + 1)).collect();
    let tree: BTreeMap<i32, String> = (0..300).map(|key| (key, format!("v{key}"))).collect();
    let ordered: BTreeSet<i16> = [3, 1, 2].into();
    let shared = Rc::new(Disc { radius: 1.5 });
    let again = Rc::clone(&shared);
    let weak = Rc::downgrade(&shared);
    let atomic = Arc::new(8i32);
    let shared_text: Arc<str> = "shared".into();
    let shared_slice: Rc<[i16]> = vec![5, 6].into();
    let boxed_slice: Box<[i16]> = vec![7, 8].into();
    let boxed_text: Box<str> = "boxed".into();
    let cell = Cell::new(9i32);
    let borrowed = RefCell::new(String::from("inside"));
    let mutex = Mutex::new(10i32);
    let lock = RwLock::new(11i32);
    let path = PathBuf::from(r"dir/file.txt");
    let lent: &Path = &path;
    let os = OsString::from("os text");
    let boxed: Box<dyn Shape> = Box::new(Disc { radius: 2.5 });
    let number: &dyn Shape = &12i32;
    let unit: Box<dyn std::fmt::Debug> = Box::new(std::fmt::Error);
    let by_pair: HashMap<(i32, i32), i32> = [((41, 42), 43)].into();
    let sorted_by_pair: BTreeMap<(i32, i32), i32> = [((1, 2), 3), ((44, 45), 46)].into();
    let no_ring: VecDeque<i32> = VecDeque::new();
    let no_map: HashMap<i32, i32> = HashMap::new();
    let no_tree: BTreeMap<i32, i32> = BTreeMap::new();
    let bytes: [usize; 32] = std::array::from_fn(|index| 0xcdcd_1234_cdcd_cdcd_usize.wrapping_mul(37 + index));
    let garbage = unsafe { &*(bytes.as_ptr() as *const (Vec<i32>, VecDeque<i32>, HashMap<i32, i32>, BTreeMap<i32, i32>, String)) };
    unsafe { stop() };
    std::process::exit((boxed.area() + number.area()) as i32 + garbage.0.len() as i32);
}

// >>> g
// >>> .frame 1
// >>> dv
// === many = { len=1000 }
// ??? words[1] = "two"
// ??? pairs[0].__1[1] = 3
// ??? functions = { len=1 }
// ??? units = { len=2 }
// ??? ring = { len=3 }
// ??? ring[0] = 1
// ??? ring[2] = 3
// >>> dx map
// === ["\"key\""] : 5
// ??? set[0] = 77
// ??? many["999"] = 1000
// ??? tree = { len=300 }
// ??? tree["0"] = "v0"
// ??? tree["299"] = "v299"
// ??? ordered[2] = 3
// >>> dx again
// === [owners] : 0x2
// === radius : 1.5
// ??? weak.radius = 1.500000
// ??? atomic = 8
// ??? shared_text = "shared"
// ??? shared_slice[1] = 6
// ??? boxed_slice[1] = 8
// ??? boxed_text = "boxed"
// ??? cell = 9
// ??? borrowed = "inside"
// ??? mutex = 10
// ??? lock = 11
// ??? path = "dir/file.txt"
// ??? lent = "dir/file.txt"
// ??? os = "os text"
// >>> dx boxed
// === value [Type: everyday::Disc]
// === radius : 2.5
// ??? number = 12
// >>> dx unit
// === value [Type: core::fmt::Error]
// >>> dx -r2 by_pair
// === __1 : 42
// === ["value 0"] : 43
// >>> dx -r2 sorted_by_pair
// === __1 : 45
// === ["value 1"] : 46
// ??? no_ring = { len=0 }
// ??? no_map = { len=0 }
// ??? no_tree = { len=0 }
// >>> dx -r2 *garbage
// === __0 : invalid
// === __1 : invalid
// === __2 : invalid
// === __3 : invalid
// === __4 : invalid
