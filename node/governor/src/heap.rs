//! The allocator. It counts the bytes in use, in all and for each owner.
//!
//! Two bytes behind each block name its owner, so a block is credited to whoever made it, whoever frees it.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;

use mimalloc::MiMalloc;

/// From this size on the system maps each block by itself. It then grows without a copy, and is returned when freed.
const LARGE_BYTES: usize = 8 << 20;
/// An arbiter passes its counts on in steps of this size, which spares it nearly all atomic operations.
const ARBITER_BATCH_BYTES: isize = 64 << 10;
/// A total that falls past a multiple of 8 MiB wakes the janitor.
const FALL_BITS: u32 = 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Owner(pub u16);

impl Owner {
    /// Has all that belongs to no request.
    pub const NODE: Self = Self(0);
    pub const COUNT: usize = 1 << u16::BITS;
}

static TOTAL: AtomicIsize = AtomicIsize::new(0);
static JANITOR: OnceLock<Thread> = OnceLock::new();
static HELD: [AtomicIsize; Owner::COUNT] = [const { AtomicIsize::new(0) }; Owner::COUNT];

struct Meter {
    owner: Cell<Owner>,
    /// What `HELD` lacks for that owner.
    own: Cell<isize>,
    /// What `TOTAL` lacks. A thread that ends would lose it, so only arbiters keep any.
    total: Cell<isize>,
    batch: Cell<isize>,
}

thread_local! {
    static METER: Meter = const {
        Meter { owner: Cell::new(Owner::NODE), own: Cell::new(0), total: Cell::new(0), batch: Cell::new(0) }
    };
}

impl Meter {
    #[inline]
    fn count(&self, owner: Owner, bytes: isize) {
        if owner == self.owner.get() {
            self.own.set(self.own.get().wrapping_add(bytes));
        } else if owner != Owner::NODE {
            HELD[usize::from(owner.0)].fetch_add(bytes, Relaxed);
        }
        let total = self.total.get() + bytes;
        if total.abs() > self.batch.get() {
            let before = TOTAL.fetch_add(total, Relaxed);
            if (before + total) >> FALL_BITS < before >> FALL_BITS {
                note_fall();
            }
            self.total.set(0);
        } else {
            self.total.set(total);
        }
    }
}

#[inline]
pub(crate) fn owner() -> Owner {
    METER.with(|meter| meter.owner.get())
}

/// Charges this thread's allocations to `owner` from now on. Gives the one before.
#[inline]
pub(crate) fn charge_to(owner: Owner) -> Owner {
    METER.with(|meter| {
        let (old, bytes) = (meter.owner.replace(owner), meter.own.take());
        if old != Owner::NODE && bytes != 0 {
            HELD[usize::from(old.0)].fetch_add(bytes, Relaxed);
        }
        old
    })
}

pub(crate) fn count_in_batches() {
    METER.with(|meter| meter.batch.set(ARBITER_BATCH_BYTES));
}

#[inline]
pub(crate) fn held_by(owner: Owner) -> usize {
    let unreported = METER.with(|meter| if meter.owner.get() == owner { meter.own.get() } else { 0 });
    (HELD[usize::from(owner.0)].load(Relaxed) + unreported).max(0).cast_unsigned()
}

pub(crate) fn total() -> usize {
    TOTAL.load(Relaxed).max(0).cast_unsigned()
}

pub(crate) fn wake_on_fall(janitor: Thread) {
    JANITOR.get_or_init(|| janitor);
}

/// It allocates nothing.
#[cold]
fn note_fall() {
    JANITOR.get().inspect(|janitor| janitor.unpark());
}

/// Takes back this thread's blocks that others have freed.
pub(crate) fn take_back_freed() {
    // SAFETY: it has no preconditions.
    unsafe { libmimalloc_sys::mi_collect(false) }
}

/// Gives the system the pages that hold nothing, which mimalloc would keep for a while.
pub(crate) fn trim() {
    // SAFETY: it has no preconditions.
    unsafe { libmimalloc_sys::mi_collect(true) }
}

/// glibc otherwise raises the size from which it maps blocks, and keeps the smaller ones when they are freed.
pub(crate) fn always_map_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it has no preconditions.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES as i32);
    }
}

/// The global allocator of a node. Without it, accounts see only what [`reserve`](crate::reserve) announces.
pub struct Allocator;

const TAG_BYTES: usize = size_of::<u16>();

/// `None` if that is more than can be allocated.
#[inline]
fn with_tag(size: usize, align: usize) -> Option<Layout> {
    Layout::from_size_align(size + TAG_BYTES, align).ok()
}

#[inline]
fn is_large(layout: Layout) -> bool {
    layout.size() >= LARGE_BYTES
}

/// # Safety
/// `block` is null, or has room for `size` bytes and a tag.
#[inline]
unsafe fn claim(block: *mut u8, size: usize) -> *mut u8 {
    if !block.is_null() {
        METER.with(|meter| {
            let owner = meter.owner.get();
            // SAFETY: the caller vouches for the room.
            unsafe { block.add(size).cast::<u16>().write_unaligned(owner.0) };
            meter.count(owner, size.cast_signed());
        });
    }
    block
}

/// # Safety
/// `block` has been claimed with this size.
#[inline]
unsafe fn owner_of(block: *mut u8, size: usize) -> Owner {
    // SAFETY: `claim` wrote the tag there, where the block's user may not write.
    Owner(unsafe { block.add(size).cast::<u16>().read_unaligned() })
}

#[inline]
fn release(owner: Owner, size: usize) {
    METER.with(|meter| meter.count(owner, -size.cast_signed()));
}

// SAFETY: each block comes from an allocator that its size selects, with room for the tag behind what was asked for, and
// goes back to the same one with the same layout. Inlining the methods would bloat every caller.
unsafe impl GlobalAlloc for Allocator {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // Every block of mimalloc has that alignment, and asking for it is slower.
        if layout.size() < LARGE_BYTES - TAG_BYTES && layout.align() <= align_of::<usize>() {
            // SAFETY: the block has room for the tag.
            return unsafe { claim(libmimalloc_sys::mi_malloc(layout.size() + TAG_BYTES).cast(), layout.size()) };
        }
        let Some(whole) = with_tag(layout.size(), layout.align()) else { return std::ptr::null_mut() };
        // SAFETY: `whole` is not empty, and has room for the tag.
        unsafe { claim(if is_large(whole) { System.alloc(whole) } else { MiMalloc.alloc(whole) }, layout.size()) }
    }

    #[inline(never)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(whole) = with_tag(layout.size(), layout.align()) else { return std::ptr::null_mut() };
        // SAFETY: as for `alloc`.
        unsafe {
            claim(
                if is_large(whole) { System.alloc_zeroed(whole) } else { MiMalloc.alloc_zeroed(whole) },
                layout.size(),
            )
        }
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block was allocated here with `layout`, so it is claimed, and the whole layout is valid.
        unsafe {
            release(owner_of(block, layout.size()), layout.size());
            let whole = Layout::from_size_align_unchecked(layout.size() + TAG_BYTES, layout.align());
            if is_large(whole) { System.dealloc(block, whole) } else { MiMalloc.dealloc(block, whole) }
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(new) = with_tag(size, layout.align()) else { return std::ptr::null_mut() };
        // SAFETY: as for `dealloc` with the old block, and for `alloc` with the new one, which does not overlap it.
        unsafe {
            let old = Layout::from_size_align_unchecked(layout.size() + TAG_BYTES, layout.align());
            if is_large(old) != is_large(new) {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(block, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                return moved;
            }
            let owner = owner_of(block, layout.size());
            let resized = if is_large(new) {
                System.realloc(block, old, new.size())
            } else {
                MiMalloc.realloc(block, old, new.size())
            };
            if !resized.is_null() {
                release(owner, layout.size());
            }
            claim(resized, size)
        }
    }
}
