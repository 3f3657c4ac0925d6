alter table page_kernels add template text;
