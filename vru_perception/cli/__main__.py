from vru_perception.cli.main import main

raise SystemExit(main())
