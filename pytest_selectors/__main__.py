from pytest_selectors.cli import main

raise SystemExit(main())
