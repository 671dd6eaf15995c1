/* The optimised runner never unwinds, but rustc writes the tables all the same. */
SECTIONS { /DISCARD/ : { *.rcgu.o(.eh_frame .gcc_except_table .gcc_except_table.*) } } INSERT AFTER .text;
