from fish_assets.cli import main

main()
