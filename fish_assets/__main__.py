from fish_assets.cli.main import main

main()
