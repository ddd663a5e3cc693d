//! Hashes each unit with all that it names, directly or not, which is all that DXC's messages about it depend on.

use super::units::{FRAME, Units};

/// Half a BLAKE3 hash, since a text has thousands of them.
pub(crate) type Fingerprint = u128;

/// A unit or a name.
#[derive(Default)]
struct Vertex {
    own: Fingerprint,
    successors: Vec<usize>,
}

fn hash(bytes: &[u8]) -> Fingerprint {
    Fingerprint::from_le_bytes(*blake3::hash(bytes).as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

impl Units<'_> {
    /// The fingerprint of each unit. It is the same in any text that has the unit and what it names.
    pub(crate) fn fingerprints(&self) -> Vec<Fingerprint> {
        let vertices = self.graph();
        let mut shared: Vec<Option<Fingerprint>> = vec![None; vertices.len()];
        let mut bytes = Vec::new();
        visit_components(&vertices, |members| {
            members.sort_unstable();
            bytes.clear();
            for &member in &*members {
                bytes.extend(vertices[member].own.to_le_bytes());
                for successor in vertices[member].successors.iter().filter_map(|&successor| shared[successor])
                {
                    bytes.extend(successor.to_le_bytes());
                }
            }
            let of_component = match *members {
                // Most vertices are names with one declaration, or none but methods, and need no hash of their own.
                [name] if name >= self.units.len() && vertices[name].successors.len() <= 1 => {
                    vertices[name].successors.first().and_then(|&unit| shared[unit]).unwrap_or_default()
                }
                _ => hash(&bytes),
            };
            for &member in &*members {
                shared[member] = Some(of_component);
            }
        });
        (0..self.units.len()).map(|unit| shared[unit].unwrap_or_default() ^ vertices[unit].own).collect()
    }

    /// The units, and then the names.
    ///
    /// A struct leads to all its methods, and no name leads to one. Otherwise a method of a common name would
    /// change the fingerprints of code that has never heard of its struct.
    fn graph(&self) -> Vec<Vertex> {
        let mut vertices: Vec<Vertex> = self.units.iter().map(|_| Vertex::default()).collect();
        for declarers in &self.declarers {
            let successors =
                declarers.iter().copied().filter(|&unit| self.units[unit].owner.is_none()).collect();
            vertices.push(Vertex { own: 0, successors });
        }
        // Each segment is read in the namespace and under the pragmas that the frame has set up before it.
        let (mut frame, mut bytes): (Fingerprint, _) = (0, Vec::new());
        let mut is_started = vec![false; self.units.len()];
        for segment in &self.segments {
            let (unit, so_far) = (&self.units[segment.unit], vertices[segment.unit].own);
            bytes.clear();
            bytes.extend(frame.to_le_bytes());
            bytes.extend(so_far.to_le_bytes());
            bytes.extend(self.code[segment.range.clone()].as_bytes());
            if segment.unit == FRAME {
                frame = hash(&bytes);
                continue;
            }
            if !std::mem::replace(&mut is_started[segment.unit], true) {
                // A name means something else if fewer of its declarations come first.
                for &name in &unit.mentions {
                    let declarers = &vertices[self.units.len() + name].successors;
                    if !declarers.is_empty() {
                        bytes.extend(declarers.partition_point(|&other| other < segment.unit).to_le_bytes());
                    }
                }
                bytes.extend(unit.owner.map_or(0, |owner| vertices[owner].own).to_le_bytes());
            }
            vertices[segment.unit].own = hash(&bytes);
        }
        for (index, unit) in self.units.iter().enumerate() {
            let names = unit.mentions.iter().map(|name| self.units.len() + name);
            let declared = names.filter(|&name| !vertices[name].successors.is_empty());
            let successors =
                declared.chain(unit.owner).chain(self.methods_of(index)).chain([FRAME]).collect();
            vertices[index].successors = successors;
        }
        vertices
    }
}

/// Visits each strongly connected component after those that it leads to, by Gabow's path-based algorithm.
fn visit_components(vertices: &[Vertex], mut visit: impl FnMut(&mut [usize])) {
    const FINISHED: usize = usize::MAX;
    // A vertex that has been seen, and is in no component yet, has its place on `open` here.
    let mut places: Vec<Option<usize>> = vec![None; vertices.len()];
    let (mut open, mut component_starts, mut path) = (Vec::new(), Vec::new(), Vec::new());
    for root in 0..vertices.len() {
        let mut next = Some(root);
        loop {
            match next.map(|vertex| (vertex, places[vertex])) {
                Some((vertex, None)) => {
                    places[vertex] = Some(open.len());
                    component_starts.push(open.len());
                    path.push((open.len(), vertices[vertex].successors.iter()));
                    open.push(vertex);
                }
                Some((_, Some(place))) => while component_starts.pop_if(|start| *start > place).is_some() {},
                None => {
                    let (place, _) = path.pop().expect("a vertex has run out of successors");
                    if component_starts.pop_if(|start| *start == place).is_some() {
                        visit(&mut open[place..]);
                        for member in open.drain(place..) {
                            places[member] = Some(FINISHED);
                        }
                    }
                }
            }
            let Some((_, successors)) = path.last_mut() else { break };
            next = successors.next().copied();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_follows_all_that_is_named_and_nothing_else() {
        let code = "#pragma first
struct S { int field; int Method() { return 1; } };
int Overload(int a);
int Unrelated() { return 2; }
int Middle(S s) { return Overload(3); }
int Checked() { int local; return Middle((S)0); }
int Overload(int a) { return Middle((S)4); }
static int local = 5;
#pragma last";
        let of_checked = |code: &str| {
            let units = Units::new(code).unwrap();
            units.fingerprints()[units.named("Checked")[0]]
        };
        let counts = |(from, to)| of_checked(&code.replace(from, to)) != of_checked(code);
        let named = [("first", "other"), ("field", "f"), ("1", "0"), ("3", "0"), ("4", "0")];
        assert_eq!(named.map(counts), [true; 5]);
        let unnamed = [
            ("2", "0"),
            ("5", "0"),
            ("last", "other"),
            ("int Unrelated", "struct T { int Middle(); }; int U"),
        ];
        assert_eq!(unnamed.map(counts), [false; 4]);

        let [before, after] =
            ["int F(); int Checked() { F(); } int F(int);", "int F(); int F(int); int Checked() { F(); }"];
        assert_ne!(of_checked(before), of_checked(after));
    }
}
