"""Each operator's layouts. Their names are permanent: add to them, never edit one."""
