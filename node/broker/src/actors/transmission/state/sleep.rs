//! When a dialog becomes [dormant](super::dormant), and when it wakes.

use std::sync::Arc;

use duologue_txn::Serial;

use super::dormant::{Numbers, Ward};
use super::lines::Line;
use super::{Destination, Dialog, FREED_BY_ROOM, Standing, Transmissions};
use crate::dialog::HoldCause;

impl<W> Transmissions<W> {
    pub(super) fn dormant(&self, serial: Serial) -> Option<(&Ward, Numbers)> {
        self.wards.iter().find_map(|ward| Some((ward, ward.get(serial)?)))
    }

    /// False if the dialog is not dormant, or `change` gives nothing.
    pub(super) fn change_dormant(&mut self, serial: Serial, change: impl FnOnce(Numbers) -> Option<Numbers>) -> bool {
        let Some((numbers, ward)) = self.wards.iter_mut().find_map(|ward| Some((ward.get(serial)?, ward))) else {
            return false;
        };
        let Some(changed) = change(numbers) else { return false };
        self.tally.messages += u64::from(changed.end - numbers.end);
        ward.set(serial, changed);
        true
    }

    /// For a dialog that would wait behind so many that are awake. Once any sleep, fewer are enough, since those that
    /// come later must not pass them for ever.
    pub(super) fn falls_asleep(&mut self, serial: Serial, status: Option<&Arc<HoldCause>>, ahead: usize) -> bool {
        let Some(dialog) = self.dialogs.get_mut(&serial).filter(|_| ahead >= self.most_awake.min(FREED_BY_ROOM)) else {
            return false;
        };
        let known =
            self.wards.iter().position(|ward| ward.destination == dialog.destination && ward.status.as_ref() == status);
        let Ok(end) = u16::try_from(dialog.end) else { return false };
        if dialog.needs_review || dialog.runs_in_flight > 0 || (known.is_none() && ahead < self.most_awake) {
            return false;
        }
        let place = known.unwrap_or_else(|| {
            self.wards.push(Ward::new(dialog.destination.clone(), status.cloned()));
            self.wards.len() - 1
        });
        let doubted_below = dialog.doubted_below.min(dialog.end) as u16;
        self.wards[place].set(serial, Numbers { acknowledged: dialog.acknowledged as u16, doubted_below, end });
        self.tally.change(serial, dialog, |dialog| dialog.status = None);
        self.lines.leave(&dialog.destination);
        self.dialogs.remove(&serial);
        true
    }

    /// Gives a dormant dialog its state again, and a place in its line.
    pub(super) fn rouse(&mut self, serial: Serial) {
        let found = self.wards.iter_mut().enumerate().find_map(|(place, ward)| Some((place, ward.remove(serial)?)));
        let Some((place, numbers)) = found else { return };
        let Ward { destination, status, dialogs, .. } = &self.wards[place];
        let mut dialog = Dialog::new(self.lines.enter(destination.clone()), numbers.acknowledged.into());
        (dialog.end, dialog.doubted_below, dialog.standing) =
            (numbers.end.into(), numbers.doubted_below.into(), Standing::Ready);
        self.tally.change(serial, &mut dialog, |dialog| dialog.status.clone_from(status));
        self.lines.push(destination, serial);
        self.dialogs.insert(serial, Box::new(dialog));
        if *dialogs == 0 {
            self.wards.remove(place);
        }
    }

    /// Those that sleep in a probe's hold take turns to try with it, since what holds the probe may no longer hold them.
    pub(super) fn rouse_beside(&mut self, probe: Serial) {
        let Some(Dialog { destination, status, .. }) = self.dialogs.get(&probe).map(Box::as_ref) else { return };
        let wards = self
            .wards
            .iter_mut()
            .filter(|ward| ward.destination.far_side == destination.far_side && ward.status == *status);
        for serial in wards.filter_map(Ward::next_to_wake).collect::<Vec<_>>() {
            self.rouse(serial);
            self.dialogs.entry(serial).and_modify(|dialog| dialog.knocks_next = true);
        }
    }

    /// Wakes some of those whose hold is over, if their line is about to run out.
    pub(super) fn top_up_lines(&mut self) {
        let few = self.most_awake.min(FREED_BY_ROOM);
        for place in (0..self.wards.len()).rev() {
            let ward = &self.wards[place];
            // A full queue seldom has room for many, so it is left to answer those that are on their way.
            let is_for_room = matches!(ward.status.as_deref(), Some(HoldCause::QueueFull { .. }));
            let has_enough = |line: &Line| if is_for_room { !line.is_idle() } else { line.ready.len() > few };
            if self.lines.get(&ward.destination).is_some_and(has_enough) || self.is_held(ward) {
                continue;
            }
            for _ in 0..ward.dialogs.min(few) {
                self.wards[place].next_to_wake().into_iter().for_each(|serial| self.rouse(serial));
            }
        }
    }

    /// Gives a status to the dormant dialogs that were about to try the destination.
    pub(super) fn hold_dormant(&mut self, destination: &Destination, cause: &Arc<HoldCause>) {
        for place in 0..self.wards.len() {
            if self.wards[place].destination == *destination && !self.is_held(&self.wards[place]) {
                self.wards[place].status = Some(cause.clone());
            }
        }
    }

    fn is_held(&self, ward: &Ward) -> bool {
        ward.status.as_ref().is_some_and(|cause| self.holds.has(&(ward.destination.far_side.clone(), cause.clone())))
    }
}
