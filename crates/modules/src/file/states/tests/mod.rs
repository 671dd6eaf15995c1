mod edits;
mod folders;
mod random_starts;
mod whole_files;
