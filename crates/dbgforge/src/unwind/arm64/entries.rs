//! Divides a function into entries. Windows counts instructions from the start of a prologue or an epilogue, so an entry
//! is right if its operations give the frame at each one. Where they cannot, another entry starts.

use super::Arm64Fault;
use super::codes::{self, Encoded};
use super::frame::Frame;
use super::operation::{NOP, Operation};

/// With these, an entry's codes stay below the 1,020 bytes that it may have.
const MAX_OPERATIONS: usize = 24;
const MAX_KINDS_OF_EPILOGUE: usize = 8;
/// An entry's length has 18 bits, and the number of its epilogues 16.
const MAX_INSTRUCTIONS: usize = (1 << 18) - 1;
const MAX_EPILOGUES: usize = (1 << 16) - 1;
/// How many instructions that leave the frame alone may stand between two that change it.
const MAX_NOPS: usize = 8;

pub struct Arm64Entry {
    /// In bytes, from the function's start.
    pub offset: u64,
    pub(in crate::unwind) description: Encoded,
}

/// Each list of operations is in the order in which they are undone.
pub struct Description {
    /// In instructions.
    pub length: usize,
    pub prologue: Vec<Operation>,
    /// Those that have built the frame with which the entry starts.
    pub earlier: Vec<Operation>,
    /// Each with the index of its first instruction. One more follows its operations, which is mostly the return.
    pub epilogues: Vec<(usize, Vec<Operation>)>,
}

/// The frame before each instruction, or `None` for one that is never reached and gets no entry.
type Frames<'a> = &'a [Option<Frame>];

pub fn of_frames(frames: Frames, has_handler: bool) -> Result<Vec<Arm64Entry>, Arm64Fault> {
    let has_frame = |frame: &Option<Frame>| frame.is_some_and(|frame| !frame.is_empty());
    let mut entries = Vec::new();
    let mut start = 0;
    while let Some(frameless) = frames[start..].iter().position(has_frame) {
        // Tools look for a function's entry at its start. Any other starts with the instruction that builds a frame.
        if start > 0 {
            start += frameless - usize::from(frameless > 0 && frames[start + frameless - 1].is_some());
        }
        let fault = (4 * start as u64, "its frame has a size or an offset that no unwind code can say");
        let rest = &frames[start..frames.len().min(start + MAX_INSTRUCTIONS)];
        let description = describe(rest, has_handler).ok_or(fault)?;
        entries
            .push(Arm64Entry { offset: fault.0, description: codes::encode(&description, has_handler).ok_or(fault)? });
        start += description.length;
    }
    Ok(entries)
}

/// The longest entry that starts with the first instruction.
fn describe(frames: Frames, has_handler: bool) -> Option<Description> {
    let first = (*frames.first()?)?;
    let mut earlier = first.operations()?;
    earlier.reverse();
    // No handler is called in a prologue or epilogue, and what changes no frame may be a call.
    let (prologue, body) = prologue(frames, first, if has_handler { 0 } else { MAX_NOPS });
    let mut epilogues: Vec<(usize, Vec<Operation>)> = Vec::new();
    let mut kinds = Vec::new();
    let mut length = prologue.len();
    while frames.get(length).is_some_and(|frame| frame.is_some_and(|frame| body.holds_for(&frame))) {
        let Some(operations) = epilogue(&frames[length..]).filter(|all| !has_handler || !all.contains(&NOP)) else {
            length += 1;
            continue;
        };
        if !kinds.contains(&operations) {
            kinds.push(operations.clone());
        }
        if kinds.len() > MAX_KINDS_OF_EPILOGUE || epilogues.len() == MAX_EPILOGUES {
            break;
        }
        epilogues.push((length, operations.clone()));
        length += operations.len() + 1;
    }
    // The instruction that builds a frame is the next entry's prologue.
    if body.is_empty() && length > 1 {
        length -= 1;
    }
    Some(Description { length, prologue, earlier, epilogues })
}

/// The operation between two frames, if a code can say it.
fn operation(before: &Frame, after: &Frame) -> Option<Operation> {
    after.operation_from(before).filter(|&operation| codes::is_encodable(operation))
}

/// Its operations, and the frame that they describe. It ends with the frame pointer, behind which the stack pointer
/// may move.
fn prologue(frames: Frames, first: Frame, max_nops: usize) -> (Vec<Operation>, Frame) {
    let mut operations = Vec::new();
    let mut body = first;
    let mut length = 0;
    for pair in frames.windows(2).take(MAX_OPERATIONS) {
        let [Some(before), Some(after)] = pair else { break };
        let next = match (operation(before, after), after.depth, after.pointer) {
            _ if body.pointer.is_some() || operations.len() - length > max_nops => None,
            (Some(NOP), Some(depth), Some(pointer)) => {
                depth.checked_sub(pointer).map(Operation::SetFramePointer).filter(|&it| codes::is_encodable(it))
            }
            // Only an operation of its own makes the codes count from the frame pointer.
            (Some(_), Some(_), Some(_)) => None,
            (next, ..) => next,
        };
        let Some(next) = next else { break };
        operations.push(next);
        if next != NOP {
            length = operations.len();
            body = *after;
        }
    }
    operations.truncate(length);
    operations.reverse();
    (operations, body)
}

/// The operations that take the whole frame down, if the first instruction starts with that.
fn epilogue(frames: Frames) -> Option<Vec<Operation>> {
    let mut operations = Vec::new();
    for pair in frames.windows(2).take(MAX_OPERATIONS) {
        let [Some(before), Some(after)] = pair else { return None };
        let next = operation(after, before).filter(|&next| next != NOP || !operations.is_empty())?;
        operations.push(next);
        if after.is_empty() {
            return Some(operations);
        }
    }
    None
}
