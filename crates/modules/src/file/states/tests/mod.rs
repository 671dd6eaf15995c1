mod edits;
mod folders;
mod whole_files;
