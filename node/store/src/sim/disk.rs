//! The log's folder on the fake disk.

use std::io;
use std::path::{Path, PathBuf};

use super::machine::{FileChange, FileId, FileState, Machine, Process};
use crate::disk::{Disk, DiskFile};
use crate::error::StoreError;

impl Disk for Process {
    fn path(&self) -> &Path {
        Path::new("log")
    }

    fn create(&self, name: &str) -> Result<Box<dyn DiskFile>, StoreError> {
        let path = self.path().join(name);
        let mut machine = self.step("create", &path)?;
        let id = machine.next_file;
        machine.next_file += 1;
        machine.files.insert(id, FileState::default());
        machine.change_names(vec![(name.into(), Some(id))]);
        Ok(Box::new(SimFile { process: self.clone(), id, path }))
    }

    fn open(&self, name: &str) -> Result<Box<dyn DiskFile>, StoreError> {
        let path = self.path().join(name);
        let id = find(&*self.read(&path)?, name, &path)?;
        Ok(Box::new(SimFile { process: self.clone(), id, path }))
    }

    fn rename(&self, from: &str, to: &str) -> Result<(), StoreError> {
        let path = self.path().join(from);
        let mut machine = self.step("rename", &path)?;
        let id = find(&machine, from, &path)?;
        machine.change_names(vec![(from.into(), None), (to.into(), Some(id))]);
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<(), StoreError> {
        let path = self.path().join(name);
        let mut machine = self.step("remove", &path)?;
        find(&machine, name, &path)?;
        machine.change_names(vec![(name.into(), None)]);
        Ok(())
    }

    fn sync_directory(&self) -> Result<(), StoreError> {
        self.step("sync", self.path())?.sync_names();
        Ok(())
    }

    fn list(&self) -> Result<Vec<String>, StoreError> {
        Ok(self.read(self.path())?.names.keys().cloned().collect())
    }

    fn free_space(&self) -> Result<u64, StoreError> {
        Ok(self.read(self.path())?.free_bytes())
    }
}

fn find(machine: &Machine, name: &str, path: &Path) -> Result<FileId, StoreError> {
    machine.names.get(name).copied().ok_or_else(|| StoreError::Missing { path: path.into() })
}

struct SimFile {
    process: Process,
    id: FileId,
    path: PathBuf,
}

impl SimFile {
    fn missing(&self) -> StoreError {
        StoreError::Missing { path: self.path.clone() }
    }

    fn state<'a>(&self, machine: &'a mut Machine) -> Result<&'a mut FileState, StoreError> {
        machine.files.get_mut(&self.id).ok_or_else(|| self.missing())
    }
}

impl DiskFile for SimFile {
    fn read_all(&self) -> Result<Vec<u8>, StoreError> {
        Ok(self.state(&mut *self.process.read(&self.path)?)?.cached.clone())
    }

    fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>, StoreError> {
        let mut machine = self.process.read(&self.path)?;
        let bytes = self.state(&mut machine)?.cached.get(offset as usize..offset as usize + length);
        bytes.map(<[u8]>::to_vec).ok_or_else(|| StoreError::io("read", &self.path, io::ErrorKind::UnexpectedEof.into()))
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), StoreError> {
        let mut machine = self.process.step("write", &self.path)?;
        let growth = (offset + bytes.len() as u64).saturating_sub(self.state(&mut machine)?.cached.len() as u64);
        machine.check_space(growth, &self.path)?;
        self.state(&mut machine)?.change(FileChange::Write { offset: offset as usize, bytes: bytes.to_vec() });
        Ok(())
    }

    fn truncate(&self, length: u64) -> Result<(), StoreError> {
        self.state(&mut *self.process.step("truncate", &self.path)?)?.change(FileChange::Resize(length as usize));
        Ok(())
    }

    fn sync(&self) -> Result<(), StoreError> {
        let machine = &mut *self.process.step("sync", &self.path)?;
        let file = machine.files.get_mut(&self.id).ok_or_else(|| self.missing())?;
        if std::mem::take(&mut machine.fail_next_sync) {
            file.persist_some(&mut machine.random);
            return Err(StoreError::io("sync", &self.path, io::Error::other("simulated failure")));
        }
        file.persist_all();
        Ok(())
    }
}
