//! Which accesses happen before which, by Vulkan's memory model.
//!
//! Groups run one after the other on one clock, which ticks at each group, barrier and fence. So an access's
//! time tells its group, and whether a barrier has come since. Fences and atomics can order more. What they
//! hand over is kept as a graph, which is searched only when the clock alone leaves two accesses unordered.

use rustc_hash::FxHashMap;

use crate::simulator::findings::Event;
use crate::simulator::step::{Ordered, Site};

/// The two kinds of memory that barriers order separately.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::simulator) enum Domain {
    Groupshared,
    Device,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::simulator) enum AccessKind {
    Read,
    Write,
    Atomic,
}

/// One access in 64 bits: 30 of time, 22 of step, 10 of thread and 2 of kind. The default is before all time.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::simulator) struct Stamp(u64);

impl Stamp {
    #[inline]
    pub(super) fn time(self) -> u32 {
        (self.0 >> 34) as u32
    }

    #[inline]
    pub(super) fn thread(self) -> u32 {
        (self.0 >> 2) as u32 % 1024
    }

    #[inline]
    pub(super) fn is(self, kind: AccessKind) -> bool {
        self.0 % 4 == kind as u64
    }
}

/// The index of a node. Node 0 knows nothing.
type NodeId = u32;

/// Knowledge of accesses: those that its parents know, and those of `thread` from `start` until `time`.
#[derive(Clone, Copy, Default)]
struct Node {
    start: u32,
    time: u32,
    /// `None` stands for all threads of the group.
    thread: Option<u16>,
    parents: [NodeId; 2],
}

#[derive(Clone, Copy, Default)]
struct ThreadKnowledge {
    /// What happens before the thread's next access.
    known: NodeId,
    /// What its atomics have read, which its next fence will make known.
    pending: NodeId,
    /// What its last fence covered, which its atomics hand on.
    released: NodeId,
}

struct GroupRun {
    start: u32,
    pass: usize,
    id: [u32; 3],
}

#[derive(Default)]
pub(in crate::simulator) struct Ordering {
    now: u32,
    pass_start: u32,
    group_start: u32,
    /// For each domain, the time of the last barrier that ordered it.
    barriers: [u32; 2],
    last_barrier: u32,
    groups: Vec<GroupRun>,
    nodes: Vec<Node>,
    /// For each domain and thread. It is empty if the code has no fences.
    threads: [Vec<ThreadKnowledge>; 2],
    /// What the atomics on each address hand on, by region and offset.
    addresses: FxHashMap<(usize, u64), [NodeId; 2]>,
    /// For each node, the last search that came by it.
    visits: Vec<u64>,
    searches: u64,
}

impl Ordering {
    /// Whether the clock or the graph is about to outgrow its bits or a fair amount of memory.
    pub(in crate::simulator) fn is_exhausted(&self) -> bool {
        self.now > 1 << 29 || self.nodes.len() > 1 << 25
    }

    pub(in crate::simulator) fn start_pass(&mut self) {
        self.now += 1;
        self.pass_start = self.now;
        self.nodes = vec![Node::default()];
        self.addresses.clear();
    }

    /// `fenced_threads` is the size of the group if the code has fences, or else 0.
    pub(super) fn start_group(&mut self, pass: usize, id: [u32; 3], fenced_threads: usize) {
        self.now += 1;
        self.group_start = self.now;
        self.groups.push(GroupRun { start: self.now, pass, id });
        for threads in &mut self.threads {
            threads.clear();
            threads.resize(fenced_threads, ThreadKnowledge::default());
        }
    }

    #[inline]
    pub(in crate::simulator) fn stamp(&self, site: Site, thread: u32, kind: AccessKind) -> Stamp {
        Stamp(u64::from(self.now) << 34 | u64::from(site) << 12 | u64::from(thread) << 2 | kind as u64)
    }

    pub(in crate::simulator) fn event(&self, stamp: Stamp) -> Event {
        let later = self.groups.partition_point(|group| group.start <= stamp.time());
        let group = &self.groups[later.saturating_sub(1)];
        Event {
            pass: group.pass,
            site: (stamp.0 >> 12) as Site % (1 << 22),
            group: group.id,
            thread: stamp.thread(),
        }
    }

    pub(super) fn is_in_this_group(&self, stamp: Stamp) -> bool {
        stamp.time() >= self.group_start
    }

    /// Whether program order, a barrier or the start of the pass puts `earlier` before what `thread` does now.
    #[inline]
    pub(super) fn is_plainly_before(&self, earlier: Stamp, thread: u32, domain: Domain) -> bool {
        // A read is over once its thread has come to a barrier, whatever memory that barrier orders.
        let barrier =
            if earlier.is(AccessKind::Read) { self.last_barrier } else { self.barriers[domain as usize] };
        earlier.time() < self.pass_start
            || self.is_in_this_group(earlier) && (earlier.thread() == thread || earlier.time() < barrier)
    }

    /// Whether fences and atomics have handed `earlier` over to `thread`.
    pub(super) fn is_handed_over(&mut self, earlier: Stamp, thread: u32, domain: Domain) -> bool {
        let Some(knowledge) = self.threads[domain as usize].get(thread as usize) else { return false };
        self.searches += 1;
        self.visits.resize(self.nodes.len(), 0);
        let mut pending = vec![knowledge.known];
        while let Some(id) = pending.pop() {
            let node = self.nodes[id as usize];
            // A node's parents are no younger than it, so none of them can know a later access.
            if node.time <= earlier.time() || self.visits[id as usize] == self.searches {
                continue;
            }
            if node.start <= earlier.time()
                && node.thread.is_none_or(|owner| earlier.thread() == u32::from(owner))
            {
                return true;
            }
            self.visits[id as usize] = self.searches;
            pending.extend(node.parents);
        }
        false
    }

    fn add(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() as NodeId - 1
    }

    fn join(&mut self, first: NodeId, second: NodeId) -> NodeId {
        if second == 0 || first == second || self.nodes[first as usize].parents.contains(&second) {
            return first;
        }
        if first == 0 {
            return second;
        }
        self.add(Node { start: self.now, time: self.now, thread: None, parents: [first, second] })
    }

    /// A fence acquires what the threads' atomics have read, and releases what the threads have done.
    pub(in crate::simulator) fn fence(&mut self, threads: impl Iterator<Item = u32>, ordered: Ordered) {
        self.now += 1;
        for thread in threads {
            for (domain, is_ordered) in [ordered.groupshared, ordered.device].into_iter().enumerate() {
                if is_ordered && let Some(&before) = self.threads[domain].get(thread as usize) {
                    let known = self.join(before.known, before.pending);
                    let own = Node {
                        start: self.group_start,
                        time: self.now,
                        thread: Some(thread as u16),
                        parents: [known, 0],
                    };
                    self.threads[domain][thread as usize] =
                        ThreadKnowledge { known, pending: 0, released: self.add(own) };
                }
            }
        }
    }

    /// A barrier pools what the threads know. That includes what their earlier fences released, so a fence and
    /// then a barrier for other memory order the group's accesses, as they do in Direct3D.
    pub(in crate::simulator) fn barrier(&mut self, ordered: Ordered) {
        self.now += 1;
        self.last_barrier = self.now;
        for (domain, is_ordered) in [ordered.groupshared, ordered.device].into_iter().enumerate() {
            if is_ordered {
                self.barriers[domain] = self.now;
            }
            let mut threads = std::mem::take(&mut self.threads[domain]);
            let (mut known, mut pending, mut released) = (0, 0, 0);
            for thread in &threads {
                known = self.join(known, thread.known);
                pending = self.join(pending, thread.pending);
                released = self.join(released, thread.released);
            }
            known = self.join(known, released);
            if is_ordered && !threads.is_empty() {
                known = self.add(Node {
                    start: self.group_start,
                    time: self.now,
                    thread: None,
                    parents: [known, pending],
                });
                (pending, released) = (0, known);
            }
            threads.fill(ThreadKnowledge { known, pending, released });
            self.threads[domain] = threads;
        }
    }

    /// An atomic takes up what earlier ones on its address hand on, and adds its thread's own.
    pub(super) fn atomic(&mut self, address: (usize, u64), thread: u32) {
        if self.threads[0].is_empty() {
            return;
        }
        let mut handed = self.addresses.get(&address).copied().unwrap_or_default();
        for (domain, handed) in handed.iter_mut().enumerate() {
            let knowledge = self.threads[domain][thread as usize];
            self.threads[domain][thread as usize].pending = self.join(knowledge.pending, *handed);
            *handed = self.join(*handed, knowledge.released);
        }
        if handed != [0, 0] {
            self.addresses.insert(address, handed);
        }
    }
}
