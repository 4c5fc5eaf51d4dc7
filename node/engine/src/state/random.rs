//! A session's generator for RAND.

use std::cell::Cell;

/// The multiplier and modulus of each half of L'Ecuyer's combined generator, whose sequences SQL Server documents.
const HALVES: [(i64, i64); 2] = [(40_014, 2_147_483_563), (40_692, 2_147_483_399)];

#[derive(Default)]
pub(crate) struct Generator {
    state: Cell<Option<[i64; 2]>>,
    draws: Cell<u64>,
}

impl Generator {
    /// How many random values of any kind the session has been given.
    pub fn draws(&self) -> u64 {
        self.draws.get()
    }

    pub fn count_draw(&self) {
        self.draws.set(self.draws() + 1);
    }

    pub fn seed(&self, seed: i64) {
        let first = Some(seed.abs()).filter(|seed| (1..HALVES[0].1).contains(seed));
        self.state.set(Some([first.unwrap_or(12_345), 67_890]));
    }

    pub fn next(&self) -> f64 {
        self.count_draw();
        let state = self.state.get().unwrap_or_else(|| HALVES.map(|(_, modulus)| rand::random_range(1..modulus)));
        let state = [0, 1].map(|half| state[half] * HALVES[half].0 % HALVES[half].1);
        self.state.set(Some(state));
        let difference = state[0] - state[1];
        (if difference < 1 { difference + HALVES[0].1 - 1 } else { difference }) as f64 * 4.656_613e-10
    }
}
