from reidlib.cli import main

raise SystemExit(main())
