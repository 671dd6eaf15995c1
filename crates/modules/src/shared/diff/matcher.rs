//! Which lines two files share, by Ratcliff and Obershelp's method: take the longest common run, then do the same on
//! either side of it. It is not the shortest diff, but it is the one that Python prints and Salt's users compare.

use std::collections::HashMap;
use std::ops::Range;

/// From this length on, a line that makes up over a hundredth of a file cannot start a run.
const POPULARITY_THRESHOLD: usize = 200;
/// The method is cubic at worst. After this many steps, what is still unmatched counts as replaced.
const STEP_LIMIT: usize = 20_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    pub old: usize,
    pub new: usize,
    pub length: usize,
}

/// In order of position.
pub fn common_runs(old: &[&[u8]], new: &[&[u8]]) -> Vec<Run> {
    let mut places: HashMap<&[u8], Vec<usize>> = HashMap::new();
    for (place, line) in new.iter().enumerate() {
        places.entry(line).or_default().push(place);
    }
    if new.len() >= POPULARITY_THRESHOLD {
        places.retain(|_, found| found.len() <= new.len() / 100 + 1);
    }
    let places_of_old = old.iter().map(|line| places.get(line).map_or(&[][..], Vec::as_slice)).collect();
    let mut matcher = Matcher { old, new, places_of_old, steps: 0 };

    let mut runs = Vec::new();
    let mut unmatched = vec![(0..old.len(), 0..new.len())];
    while let Some((left, right)) = unmatched.pop().filter(|_| matcher.steps < STEP_LIMIT) {
        let run = matcher.longest_run(&left, &right);
        if run.length > 0 {
            unmatched.push((left.start..run.old, right.start..run.new));
            unmatched.push((run.old + run.length..left.end, run.new + run.length..right.end));
            runs.push(run);
        }
    }
    runs.sort_unstable();
    runs
}

struct Matcher<'a> {
    old: &'a [&'a [u8]],
    new: &'a [&'a [u8]],
    /// For each old line, where it is among the new ones.
    places_of_old: Vec<&'a [usize]>,
    steps: usize,
}

impl Matcher<'_> {
    /// Of equally long runs, the earliest.
    fn longest_run(&mut self, left: &Range<usize>, right: &Range<usize>) -> Run {
        let mut best = Run { old: left.start, new: right.start, length: 0 };
        // The runs that end on the line before and on this one, as their last new line and their length.
        let (mut before, mut here) = (Vec::<(usize, usize)>::new(), Vec::new());
        for line in left.clone() {
            for &place in self.places_of_old[line].iter().filter(|place| right.contains(place)) {
                let continued = before.binary_search_by_key(&place, |(end, _)| end + 1);
                let length = continued.map_or(1, |index| before[index].1 + 1);
                if length > best.length {
                    best = Run { old: line + 1 - length, new: place + 1 - length, length };
                }
                here.push((place, length));
            }
            self.steps += 1 + self.places_of_old[line].len();
            std::mem::swap(&mut before, &mut here);
            here.clear();
        }
        self.widen(best, left, right)
    }

    /// Takes in the popular lines at either end.
    fn widen(&self, run: Run, left: &Range<usize>, right: &Range<usize>) -> Run {
        let earlier = self.old[left.start..run.old].iter().rev().zip(self.new[right.start..run.new].iter().rev());
        let later = self.old[run.old + run.length..left.end].iter().zip(&self.new[run.new + run.length..right.end]);
        let earlier = earlier.take_while(|(old, new)| old == new).count();
        let later = later.take_while(|(old, new)| old == new).count();
        Run { old: run.old - earlier, new: run.new - earlier, length: earlier + run.length + later }
    }
}
